/* SPDX-License-Identifier: BSD-2-Clause */
/* The format of Linux's jitdump-specification.txt. Errors are negative errnos. */
#pragma once

#include "inspect/gpu/code_object.h"

#define JITDUMP_HEADER_SIZE 40

/* Whose functions are appended to a file, and when they were loaded. */
struct jitdump_load {
	int pid, tid;
	uint64_t time;
	const struct code_image *image; /* NULL for the file's header alone */
	const char *kernels; /* NULL for all functions, or a pattern for code_name_matches() */
};

/* These append whole records or nothing. @next_index is the file's own, and starts at 0. */
int jitdump_append_load(int fd, const struct jitdump_load *load, uint64_t *next_index);
int jitdump_append_close(int fd, int pid, uint64_t time);

/* When each function that is in the file whole was loaded, sorted. free() its items. */
typedef VEC(uint64_t) load_times;
load_times jitdump_read_times(int fd);
