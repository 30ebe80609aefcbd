/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The recording's folder. We write there as root while its owner may plant links, so every file is
 * reached from the folder's descriptor, and no link is followed.
 */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

#define EVENTS_FILE "events.jsonl"
#define OBJECTS_FOLDER "objects"
/* Files that are still being written start with this. */
#define DRAFT_PREFIX ".draft-"

struct folder_options {
	const char *path;
	bool append;
	bool is_private; /* to the owner and, if one was named, the group */
	bool has_group;
	gid_t group;
};

/* It will belong to the user who ran sudo. Logs the cause of a failure. */
int folder_open(const struct folder_options *options);
/* With @discard, removes all that this run has made. */
void folder_close(bool discard);

/* Paths have at most one folder in them, which is made if need be. Errors are negative errnos. */

/* Opens a file for reading and writing, and creates it if need be. */
int folder_file(const char *path, int flags);
/* Opens a file that is there already, for reading. */
int folder_read(const char *path);
int folder_rename(const char *from, const char *to);
int folder_remove(const char *path);
/* Marks the file as just used. Fails if there is none. */
int folder_touch(const char *path);
void folder_each_file(void (*visit)(const char *path, const struct stat *status, void *context),
		      void *context);

/* A name that no other process's jitdump has. Allocated. */
char *folder_name_jitdump(pid_t pid);
