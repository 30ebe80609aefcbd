/* SPDX-License-Identifier: BSD-2-Clause */
/* The formats of other tools. Each writes to a stream that the caller checks and closes. */
#pragma once

#include "base/text.h"
#include "input/reader.h"
#include "output/output.h"

struct export_target {
	FILE *file;
	const char *path; /* of the file, for the commands that are suggested at the end */
	struct reader *reader; /* is at the event that is being written, and has its files */
	bool is_joined; /* from several hosts or boots, so times and ids are not those of the files
			 */
	const char *kernels; /* if not NULL, only the kernels with such a name; for perf */
	struct buf *advice; /* what to tell the user, should all go well */
};

/* Needs a file that can seek. */
struct output *perf_open(const struct export_target *target);
struct output *folded_open(const struct export_target *target);
struct output *trace_json_open(const struct export_target *target);
