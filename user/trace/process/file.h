/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that traced processes have mapped. The process lock guards them. */
#pragma once

#include <uthash.h>

#include "trace/kernel/procfs.h"

struct library;

/* Tells a file's contents from what it held before. */
struct stamp {
	uint64_t device, inode, size, modified;
};

struct stamp stamp_of(int fd);

static inline bool stamps_equal(struct stamp a, struct stamp b)
{
	return !memcmp(&a, &b, sizeof(a));
}

/* A mapped file, shared by all who have it under the same path. */
struct file {
	unsigned int references, holders;
	int handle; /* O_PATH, while it has holders; else -1 */
	uint32_t serial; /* changes with the stamp */
	struct stamp stamp;
	uint64_t examined_at; /* 0 until it is known whether it holds a runtime */
	struct library *library;
	bool is_harmful; /* to the inspector */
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

/* Another reference, for one who has one. */
static inline void file_get(struct file *file)
{
	file->references++;
}
