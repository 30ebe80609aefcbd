/* SPDX-License-Identifier: BSD-2-Clause */
/* The file system as a traced process sees it. Whatever it names is opened through here. */
#pragma once

#include <sys/stat.h>

#include "base/rights.h"
#include "records.h"

struct fs_context {
	int root, cwd; /* each -1 where unknown; the root is then our own */
	int mounts; /* its mount namespace, which would take the mounts along when it ends */
	struct process_facts facts;
	struct rights rights;
};

/* Of a process of which nothing is known. */
extern const struct fs_context fs_context_of_nobody;

/* If the process is gone, its user is nobody and its root is that of @ancestor. */
struct fs_context *fs_context_create(pid_t pid, pid_t ancestor);
void fs_context_free(struct fs_context *fs);

/*
 * These return a descriptor or a negative errno, accept only regular files, and never block on
 * anything else. With a NULL @fs they act as the collector itself.
 */

/* Opens for reading, inside the context's root and with its user's rights. */
int fs_open(const struct fs_context *fs, const char *path);
/* Opens an O_PATH descriptor for reading, with the user's rights. */
int fs_reopen(const struct fs_context *fs, int handle);
/* An O_PATH descriptor of a file that the kernel has named, as long as it is still that file. */
int fs_find(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode);
