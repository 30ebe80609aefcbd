/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests and fuzzers of the parsers share. */
#pragma once

#include <sys/mman.h>

#include "inspect/inspect_fn.h"

static inline int file_of(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (write_all(fd, data, size))
		abort();
	return fd;
}

/* Asks within this process, so that the sanitizers see it. */
static inline int ask_here(inspect_fn *function, const void *data, size_t size, int first,
			   int second, struct buf *answer)
{
	answer->size = 0;
	return function(&(struct inspect_input){ data, size, { first, second }, answer });
}

/* Below @limit. Each test calls srandom() with a fixed seed, so a failure can be repeated. */
static inline size_t pick(size_t limit)
{
	return random() % limit;
}
