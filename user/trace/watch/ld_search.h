/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the libraries that can be known before a program runs, without running anything. */
#pragma once

#include "inspect/inspector.h"

/* Gets each distinct file once. @fd is not for it to keep, and may be a negative errno. */
typedef void ld_search_fn(int fd, const char *path, void *context);

/*
 * Visits what the loader cache and LD_LIBRARY_PATH hold, and each word of @command that names a
 * program, with all that it would load. @command may be NULL.
 */
void ld_search(struct inspector *inspector, char *const *command, ld_search_fn *visit,
	       void *context);
