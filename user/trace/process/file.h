/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that traced processes have mapped. The process lock guards them. */
#pragma once

#include <uthash.h>

#include "trace/kernel/procfs.h"
#include "trace/process/fs_context.h"

struct library;

/* Tells a file from what it was before. A copy-up on overlayfs alters only `changed`. */
struct stamp {
	uint64_t device, inode, size, modified, changed;
};

/* Returns 0 or a negative errno. @fs is as for fs_stat(). */
int stamp_of(const struct fs_context *fs, int fd, struct stamp *stamp);

static inline bool stamps_equal(struct stamp a, struct stamp b)
{
	return !memcmp(&a, &b, sizeof(a));
}

/* A mapped file, shared by all who have it under the same path. */
struct file {
	unsigned int references, holders;
	unsigned int loans; /* the references that are not those of a process */
	int handle; /* O_PATH, while it has holders; else -1 */
	uint32_t serial; /* changes with the stamp */
	struct stamp stamp;
	uint64_t examined_at; /* 0 until it is known whether it holds a runtime */
	struct library *library;
	struct library *former_library; /* still used by those who mapped it before a copy-up */
	/* While its examination fails: how often it has, and when to try again, or else 0. */
	unsigned int failures;
	uint64_t retry_at;
	/* If there was no room for its probes: how many, and in whose share. */
	uint32_t probes_wanted;
	uid_t user;
	UT_hash_handle hh;
	/* The key. */
	uint64_t device, inode, generation;
	char path[];
};

/* Finds or adds it, and gives the caller a reference. */
struct file *file_of(const struct mapping_notice *notice);
void file_put(struct file *file);
void file_each(void (*visit)(struct file *file, void *context), void *context);
/* Forgets what is known of the file's contents if they have changed. */
void file_restamp(struct file *file, struct stamp stamp);

/* Whether it is shared memory that only looks like a file, as a JIT compiler maps it. */
bool file_is_memory(const struct file *file);

static inline bool file_is_mapped(const struct file *file)
{
	return file->references > file->loans;
}

/* Another reference, for one who has one. */
static inline void file_get(struct file *file)
{
	file->references++;
}
