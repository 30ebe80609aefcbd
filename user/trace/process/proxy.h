/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * FUSE refuses root, and any thread that only borrows a user's rights. It serves a process that is
 * that user in all its ids, and in the user namespace of the mount.
 */
#pragma once

#include "trace/process/fs_context.h"

/* May make system calls, but must not allocate or lock. Returns a negative errno on failure. */
typedef int proxy_fn(const void *input, struct stat *status);

/*
 * Runs @function in a short-lived child that shares our descriptors. It is the user, or without
 * @fs stays root.
 */
int proxy_run(const struct fs_context *fs, proxy_fn *function, const void *input,
	      struct stat *status);
