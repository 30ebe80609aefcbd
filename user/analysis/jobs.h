/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathers processes into jobs, across recordings, whether or not the launcher named them. */
#pragma once

#include "analysis/processes.h"

#define MAX_JOB_NAME 256

struct job;

/* Zero-initialise it. */
struct jobs {
	VEC(struct job *) all;
	struct table names; /* the jobs of each name, and those of none */
	struct quota name_quota;
	uint64_t omitted_processes;
};

/* Whether such an event is told of under its job. */
bool jobs_account_for(const struct event *event);
/* Takes over what it needs of the process's outcome. */
void jobs_add(struct jobs *jobs, struct report_process *process);
/* Adds `jobs`, with the failed ones first, and the totals. Call it once. */
void jobs_describe(struct jobs *jobs, struct value *report);
void jobs_free(struct jobs *jobs);
