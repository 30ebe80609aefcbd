/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes the records of a perf.data. The format is in Linux's
 * tools/perf/Documentation/perf.data-file-format.txt.
 */
#pragma once

#include "base/text.h"
#include "base/table.h"

#define PERF_MAX_KINDS 32
#define PERF_MAX_FRAMES 1024

struct perf_file {
	FILE *file;
	struct buf record;
	char *kinds[PERF_MAX_KINDS];
	size_t kind_count;
	struct table modules; /* by path and build ID */
	struct quota quota;
};

struct perf_origin {
	uint32_t pid, tid;
	uint64_t time;
};

struct perf_mapping {
	uint64_t start, size, file_offset;
	const char *path;
	const char *build_id; /* in hexadecimal, or NULL */
};

/* Each may be NULL. */
struct perf_machine {
	const char *host, *kernel, *arch;
};

void perf_file_begin(struct perf_file *perf, FILE *file);
/* The number of the perf event called @name, or -E2BIG when there are too many. */
int perf_file_kind(struct perf_file *perf, const char *name);
void perf_file_comm(struct perf_file *perf, struct perf_origin origin, const char *comm);
void perf_file_map(struct perf_file *perf, struct perf_origin origin,
		   const struct perf_mapping *mapping);
/* @chain holds uint64_t addresses, innermost first, and at most PERF_MAX_FRAMES. */
void perf_file_sample(struct perf_file *perf, struct perf_origin origin, int kind, uint64_t period,
		      const struct buf *chain);
/* Writes the headers, and frees all but the stream. */
void perf_file_end(struct perf_file *perf, const struct perf_machine *machine);
