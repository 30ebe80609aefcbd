/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the recordings in what the user has named: folders, their parents, files and archives. */
#pragma once

#include "base/table.h"
#include "input/archive.h"

#define MAX_FOLDER_DEPTH 8
#define MAX_FOLDERS 100000

/* A file that was named or found. It is an archive if its index has a file. */
struct source {
	struct input_file file;
	struct archive_index index;
};

/* It lies in a folder, in one file, or in some members of an archive. */
struct recording {
	char *folder; /* where its objects are; NULL in an archive */
	struct source *source; /* NULL for a folder */
	const struct archive_member *members;
	size_t member_count;
	bool was_found; /* below what was named, so that the others are read even if it cannot be */
};

/* Zero-initialise it. */
struct recordings {
	VEC(struct recording) all;
	VEC(struct source *) sources;
	uint64_t bytes; /* of events, as they are stored */
	bool has_pipe, has_compressed;
	bool keeps_pipes; /* set by the caller, who is going to read twice */
	struct table paths; /* the real ones */
	struct quota quota;
	size_t folders_searched;
};

/* Returns 0, or a negative errno after logging why. */
int recordings_find(struct recordings *recordings, char *const *paths, size_t count);
/* Whether the file at @path is among those that hold their events. */
bool recordings_include(const struct recordings *recordings, const char *path);
void recordings_free(struct recordings *recordings);

/* The usual remedy for a path that cannot be read. */
const char *remedy_for(int err);
