/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What only the page shows: where each rank ran, its events, and the GPU kernels. An event becomes
 * a line of words, kept once however many processes have it.
 */
#pragma once

#include "analysis/jobs.h"
#include "event/type.h"

struct journal_line {
	struct row row; /* keyed by type and text */
	char *stack; /* as JSON, or NULL */
	enum event_level level;
	size_t number; /* in the page's list, from 1; 0 until it is there */
};

/* A line, however often one process has had it. */
struct journal_step {
	struct journal_line *line;
	uint64_t count, first, last;
};

struct journal_process {
	const char *host;
	int pid, rank;
	bool is_cut_short;
	VEC(struct journal_step) steps;
};

struct journal {
	VEC(struct journal_process) processes; /* by serial */
	struct table lines[LEVEL_FAILURE + 1], kernels;
	struct quota line_quotas[LEVEL_FAILURE + 1], kernel_quota;
	struct buf text;
};

struct journal *journal_new(void);
/* @process is NULL for an event that analysis/processes.h does not follow. */
void journal_add(struct journal *journal, const struct event *event,
		 const struct report_process *process);
/* Adds `journal`, as docs/html.md describes it. The jobs must have kept their members. */
void journal_describe(struct journal *journal, const struct jobs *jobs, struct value *report);
void journal_free(struct journal *journal);
