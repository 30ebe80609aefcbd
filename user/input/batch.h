/* SPDX-License-Identifier: BSD-2-Clause */
/* Cuts recordings into batches of whole lines, and parses a batch. */
#pragma once

#include "base/text.h"
#include "event/event.h"
#include "input/parts.h"

/* A longer line is skipped with a warning. */
#define MAX_LINE (4 * MIB)

/* A line that is not empty. */
struct batch_line {
	const struct event *event; /* or NULL */
	const char *problem;
	size_t number; /* within the batch, from 1 */
};

/* Zero-initialise it. */
struct batch {
	size_t recording;
	char *part_name; /* only in the first batch of a part */
	struct buf text;
	bool starts_too_long; /* the start of its first line has been dropped */
	bool is_unterminated; /* it is the last line of a part, and has no newline */
	/* What has gone wrong after its lines, as a sentence. Without an error, reading goes on. */
	char *trouble;
	int err;

	VEC(struct batch_line) lines;
	size_t line_count; /* with the empty ones */
	struct obstack arena;
	void *arena_start;
};

/* Zero-initialise it, and set the recordings. */
struct splitter {
	const struct recordings *recordings;
	size_t next_recording;
	struct parts parts;
	const struct part *part;
	struct buf rest; /* the start of a line */
	bool has_failed, has_told_damage;
};

/* Returns false at the end of the last recording, and after a batch with an error. */
bool batch_fill(struct batch *batch, struct splitter *splitter);
void batch_parse(struct batch *batch);
/* Makes a parsed batch ready to be filled again. */
void batch_empty(struct batch *batch);
void batch_free(struct batch *batch);
void splitter_free(struct splitter *splitter);
