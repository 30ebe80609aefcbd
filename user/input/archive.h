/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the members of a tar or zip in any order, without unpacking it anywhere. */
#pragma once

#include "input/unpack.h"

#define ARCHIVE_MAX_MEMBERS 1000000
#define ARCHIVE_CURSORS 16

struct archive_member {
	char *folder; /* empty, or with a slash at its end */
	const char *name;
	uint64_t size;
	size_t place; /* in the archive, from 1 */
};

struct archive_index {
	struct input_file *file;
	VEC(struct archive_member) members; /* the regular files, by folder and then by name */
	char *damage; /* why the list may lack the last members, or NULL */
};

/*
 * A compressed archive can only be read forwards. Several cursors keep members that are out of
 * order from costing a pass over the archive each. Zero-initialise it; one thread may use it.
 */
struct archive_cursors {
	const struct archive_index *index;
	struct archive_cursor {
		struct unpacker *unpacker;
		size_t place;
	} items[ARCHIVE_CURSORS];
};

/* Returns 0, or a negative errno after logging why. */
int archive_index_build(struct archive_index *index, struct input_file *file);
const struct archive_member *archive_index_find(const struct archive_index *index,
						const char *path);
void archive_index_free(struct archive_index *index);

/* Returns an unpacker that is at the member or has failed, and belongs to the cursors. */
struct unpacker *archive_seek(struct archive_cursors *cursors, const struct archive_index *index,
			      const struct archive_member *member);
void archive_cursors_close(struct archive_cursors *cursors);
