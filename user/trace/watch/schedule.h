/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The watcher's work, and whose turn it is. A job may wait for a file system for ever, so no user's
 * jobs may hold up another's. The process lock guards all of this.
 */
#pragma once

#include "trace/process/process.h"

/* How long one job may hold up the others before another worker is started. */
#define JOB_PATIENCE (250 * NS_PER_MS)
/* A job that has spent this long on one file is stuck. Nobody waits for it any more. */
#define JOB_STUCK_TIME (5 * NS_PER_S)
#define JOBS_PER_USER_MAX 4

enum job_kind {
	JOB_SEARCH, /* attach to what the loader and the command line name */
	JOB_RECALL, /* attach to a remembered library */
	JOB_EXAMINE, /* look at a process's new mappings */
	JOB_PROBE, /* probe a callback */
	JOB_CHECK, /* see whether the libraries' files have changed */
};

struct watch_job {
	enum job_kind kind;
	struct traced_process *process; /* or NULL */
	void *detail; /* allocated, or NULL */
	bool has_user, is_initial, is_stuck;
	uid_t user;
	uint64_t queued_at;
	/* While it runs: the file that it has got to, and when. */
	const struct file *file;
	char path[256];
	uint64_t step_at;
	struct watch_job *prev, *next;
};

/* Zero-initialise it. */
struct schedule {
	struct watch_job *waiting, *running;
};

struct watch_job *schedule_add(struct schedule *schedule, enum job_kind kind,
			       struct traced_process *process, void *detail);
/* The oldest job that may start now, or NULL. */
struct watch_job *schedule_next(struct schedule *schedule);
void schedule_start(struct schedule *schedule, struct watch_job *job);
/* For a job that runs or waits. */
void schedule_end(struct schedule *schedule, struct watch_job *job);
/* Whether the running jobs have held up one that could start. */
bool schedule_needs_worker(struct schedule *schedule, uint64_t now);
/* Whether it is worth waiting for any job, or for any initial one. */
bool schedule_is_pending(struct schedule *schedule, bool only_initial, bool has_spare_worker);

/* Notes that a running job turns to another file. @file may be NULL. */
void schedule_step(struct watch_job *job, const struct file *file, const char *path);
