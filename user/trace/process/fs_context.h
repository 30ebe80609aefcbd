/* SPDX-License-Identifier: BSD-2-Clause */
/* The file system as a traced process sees it. Whatever it names is opened through here. */
#pragma once

#include <sys/stat.h>

#include "base/rights.h"
#include "records.h"

struct fs_context {
	int root, cwd; /* each -1 where unknown; the root is then our own */
	int mounts; /* its mount namespace, which would take the mounts along when it ends */
	int users; /* its user namespace, or -1 if that is ours */
	struct process_facts facts;
	struct rights rights;
	uint64_t made_at;
	int error; /* negative if something is unknown although the process was there */
};

/* Of a process of which nothing is known. */
extern const struct fs_context fs_context_of_nobody;

/* If the process is gone, its user is nobody and its root is that of @ancestor. */
struct fs_context *fs_context_create(pid_t pid, pid_t ancestor);
void fs_context_free(struct fs_context *fs);

/* Whether it is in a user namespace of its own, whose files may refuse all but its user. */
static inline bool fs_is_foreign(const struct fs_context *fs)
{
	return fs && fs->users >= 0;
}

/* fstat(), if need be with the user's help. Returns 0 or a negative errno. */
int fs_stat(const struct fs_context *fs, int fd, struct stat *status);

/*
 * These return a descriptor or a negative errno, accept only regular files, and never block on
 * anything else. With a NULL @fs they act as the collector itself.
 */

/* Opens for reading, inside the context's root and with its user's rights. */
int fs_open(const struct fs_context *fs, const char *path);
/* Opens an O_PATH descriptor for reading, with the user's rights. */
int fs_reopen(const struct fs_context *fs, int handle);
/* The same with our own rights, and failing that with the user's. */
int fs_reopen_anyhow(const struct fs_context *fs, int handle);
/* An O_PATH descriptor of a file that the kernel has named, as long as it is still that file. */
int fs_find(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode);
/* The same for a path that starts from our own root. */
int fs_find_outside(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode);
