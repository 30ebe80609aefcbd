/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The threads that do the watcher's jobs, each with an inspector of its own. There is one, and
 * more only while jobs are held up. These need the process lock, unless they say otherwise.
 */
#pragma once

#include "trace/watch/schedule.h"
#include "trace/watch/planning.h"

struct worker {
	struct workers *pool;
	pthread_t thread;
	struct planning planning;
	struct watch_job *job; /* NULL while it is idle */
	uint64_t cpu_ns, ran_at; /* its inspector's time counts too */
	struct worker *prev, *next;
};

struct workers {
	struct schedule schedule;
	/* Called without the lock. */
	void (*run)(struct worker *worker, void *context);
	void *context;
	struct plan_options options;
	bool is_paused; /* no job but JOB_SEARCH is started */
	bool is_patient; /* a job that is slow, but still runs now and then, is not stuck */

	struct worker *list;
	bool is_stopping;
	pthread_cond_t has_work, progress;
};

/* Returns 0 or a negative errno. The worker takes over @planning's inspector. */
int workers_start_one(struct workers *pool, const struct planning *planning);
/* Starts another if jobs are held up, and admits those that are stuck. Call it often. */
void workers_supervise(struct workers *pool);
/* Whether it is worth waiting for any job, or for any initial one. */
bool workers_are_busy(struct workers *pool, bool only_initial);
/* Ends the idle workers, halts the stuck ones for good, and drops the jobs that are left. */
void workers_stop(struct workers *pool);
