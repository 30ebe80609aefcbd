/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows each process through its events, and hands it to its job when no more can come. */
#pragma once

#include "analysis/outcome.h"

struct jobs;

struct report_process {
	struct process_id {
		const char *host; /* one pointer for each name */
		long pid;
	} id;
	uint64_t serial; /* unlike the PID, never used again */
	int rank, size; /* size is 0 where unknown */
	char *job, comm[16];
	uint64_t first, last; /* the times of its events */
	uint64_t born; /* at MPI_Init, or else as early as the run's start */
	bool uses_mpi, initialized, finalized, ended;
	int exit_code, signal;
	struct outcome outcome;

	bool indexed; /* false once another process has its PID */
	UT_hash_handle hh;
	struct report_process *prev, *next;
};

/* Zero-initialise it, and set jobs and quotas. */
struct processes {
	struct jobs *jobs;
	struct outcome_quotas *quotas;
	struct report_process *index;
	struct process_queue {
		struct report_process *head;
		size_t count;
	} live, ended;
	uint64_t serial, run_start;
	struct table storms;
	struct quota storm_quota;
};

/* Applies an event of a process, and returns that process, valid until the next call. */
const struct report_process *processes_add(struct processes *processes, const struct event *event,
					   const char *host);
/* Hands over every process, at the end of a recording whose latest event was at @time. */
void processes_flush(struct processes *processes, uint64_t time);
