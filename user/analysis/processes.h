/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows each process through its events, and hands it to its job when no more can come. */
#pragma once

#include "analysis/evidence.h"
#include "analysis/snapshot.h"

struct job;
struct jobs;

struct process_id {
	const char *host; /* one pointer for each name */
	long pid;
};

/* The processes that one launcher has started on one host. They belong to one job. */
struct launch {
	struct launch_id {
		struct process_id launcher;
		int size, is_spawned;
	} id;
	struct ranks ranks;
	struct job *job;
	size_t users;
	UT_hash_handle hh;
};

/* Who runs a job, and how. Each is NULL where unknown. */
struct job_labels {
	char *scheduler_job, *parent_job, *user, *command, *cwd;
};

struct stalls {
	uint64_t begun, overcome, overcome_at;
	struct incident *latest;
};

struct report_process {
	struct process_id id;
	uint64_t serial; /* unlike the PID, never used again */
	int rank, size; /* size is 0 where unknown */
	int mpi_tid, foreign_size;
	char *job, comm[16];
	struct job_labels labels;
	struct launch *launch;
	uint64_t first, last; /* the times of its events */
	uint64_t born; /* at its start or MPI_Init, or else as early as it may have been */
	bool has_start, is_spawned, is_launcher, is_child, ended;
	struct life life;
	struct evidence evidence;
	struct incident *ending; /* once it is judged; NULL if all went well */
	struct stalls stalls;
	struct snapshot snapshot;

	bool indexed; /* false once another process has its PID */
	UT_hash_handle hh;
	struct report_process *prev, *next;
	struct seat *seat;
};

/* Zero-initialise it, and set jobs. */
struct processes {
	struct jobs *jobs;
	struct report_process *index;
	struct launch *launches;
	struct seat *seats;
	struct process_queue {
		struct report_process *head;
		size_t count;
	} live, ended;
	uint64_t serial, run_start, last_progress;
	struct table storms;
	struct quota storm_quota;
};

/* Applies an event of a process, and returns that process, valid until the next call. */
const struct report_process *processes_add(struct processes *processes, const struct event *event,
					   const char *host);
/* Hands over every process, at the end of a recording whose latest event was at @time. */
void processes_flush(struct processes *processes, uint64_t time);

void job_labels_free(struct job_labels *labels);
