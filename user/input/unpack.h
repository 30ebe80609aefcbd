/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a file, a pipe or the members of an archive, however they are compressed. */
#pragma once

#include "base/base.h"

/* What a file may unpack to: this much, and so many times its own size. */
#define UNPACKED_FREE GIB
#define UNPACKED_RATIO 2000

struct input_file {
	char *path; /* "-" for standard input */
	int fd; /* or -1, and then each unpacker opens the path */
	uint64_t size;
	/*
	 * A pipe can be read again while keeps_copy is set, since fd is then a copy of it so far.
	 */
	int pipe;
	bool keeps_copy;
};

/* A file that is not open yet. */
struct input_file input_file_at(const char *path);
/* Holds on to the file, so that it may be renamed or removed. Returns 0 or a negative errno. */
int input_file_pin(struct input_file *file);
/* Copies what is left of a pipe. Returns 0 or a negative errno. */
int input_file_drain(struct input_file *file);
const char *input_file_name(const struct input_file *file);
void input_file_free(struct input_file *file);
/* An empty file without a name, in TMPDIR. Returns a descriptor or a negative errno. */
int open_scratch_file(void);

struct unpacker;

struct unpacked_member {
	const char *name; /* NULL unless it is a regular file */
	uint64_t size;
};

struct unpacker *unpacker_open(struct input_file *file);
/* Reads the member that @outer is at, which may itself be compressed. */
struct unpacker *unpacker_open_member(struct unpacker *outer);
/*
 * Goes to the next member. A file that is no archive has one. This and unpacker_read() return 0 at
 * the end, -EBADMSG for damaged data, and another negative errno for any other failure.
 */
int unpacker_next(struct unpacker *unpacker, struct unpacked_member *member);
ssize_t unpacker_read(struct unpacker *unpacker, const void **data, uint64_t *offset);
/* The cause of the last failure. */
const char *unpacker_error(const struct unpacker *unpacker);
/* These are known at the first member. */
bool unpacker_is_archive(const struct unpacker *unpacker);
bool unpacker_is_compressed(const struct unpacker *unpacker);
void unpacker_close(struct unpacker *unpacker);
