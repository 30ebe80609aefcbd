/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathers processes into jobs, across recordings, whether or not the launcher named them. */
#pragma once

#include "analysis/job.h"

/* A larger `size` is taken for unknown. */
#define MAX_JOB_SIZE (1 << 22)

/* Zero-initialise it. */
struct jobs {
	VEC(struct job *) all;
	struct table names; /* the jobs of each name, and those of none */
	struct stack_store stacks;
	struct quota name_quota, incident_quota, site_quota, snapshot_quota;
	uint64_t omitted_processes;
	bool keeps_members;
};

/* Whether such an event is told of under its job. */
bool jobs_account_for(const struct event *event);
/* Takes over what it needs of the process. */
void jobs_add(struct jobs *jobs, struct report_process *process);
/* Adds `jobs`, with the failed ones first, and the totals. Call it once. */
void jobs_describe(struct jobs *jobs, struct value *report);
bool jobs_hit_a_limit(const struct jobs *jobs);
void jobs_free(struct jobs *jobs);
