// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/workers.h"

#include <signal.h>
#include <utlist.h>

#include "event/loss.h"

#define WORKERS_MAX 64
#define HALT_SIGNAL SIGRTMIN

static bool has_idle(const struct workers *pool, const struct worker *except)
{
	const struct worker *worker;

	DL_FOREACH(pool->list, worker)
		if (!worker->job && worker != except)
			return true;
	return false;
}

/* Returns false if the worker is no longer needed. */
static bool await_job(struct worker *worker)
{
	struct workers *pool = worker->pool;
	LOCK_PROCESSES();

	if (worker->job) {
		schedule_end(&pool->schedule, worker->job);
		worker->job = NULL;
		pthread_cond_broadcast(&pool->progress);
	}
	while (!pool->is_stopping) {
		struct watch_job *job = schedule_next(&pool->schedule);

		if (job && (!pool->is_paused || job->kind == JOB_SEARCH)) {
			schedule_start(&pool->schedule, job);
			worker->job = job;
			worker->planning.options = pool->options;
			worker->planning.options.is_late &= !job->is_initial;
			return true;
		}
		if (has_idle(pool, worker))
			break;
		pthread_cond_wait(&pool->has_work, &process_lock);
	}
	DL_DELETE(pool->list, worker);
	pthread_cond_broadcast(&pool->progress);
	return false;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	while (await_job(worker))
		worker->pool->run(worker, worker->pool->context);
	inspector_stop(&worker->planning.inspector);
	free(worker);
	return NULL;
}

int workers_start_one(struct workers *pool, const struct planning *planning)
{
	struct worker *worker = xzalloc(sizeof(*worker));
	int err;

	*worker = (struct worker){ .pool = pool, .planning = *planning };
	err = start_thread(&worker->thread, "examiner", work, worker);
	if (err) {
		free(worker);
		return err;
	}
	pthread_detach(worker->thread);
	DL_APPEND(pool->list, worker);
	return 0;
}

static bool can_grow(const struct workers *pool)
{
	const struct worker *worker;
	size_t count;

	DL_COUNT(pool->list, worker, count);
	return count < WORKERS_MAX;
}

static void admit_stuck(struct watch_job *job)
{
	job->is_stuck = true;
	if (job->kind == JOB_CHECK || job->kind == JOB_RECALL)
		log_warning("the file system of %s does not answer", job->path);
	else
		loss_admit(
			"library", job->process ? job->process->pid : 0,
			"still waiting to read %s, which is not traced meanwhile (its file system may hang)",
			*job->path ? job->path : "a process's files");
}

static void note_running(struct worker *worker, uint64_t now)
{
	uint64_t cpu_ns = inspector_cpu_ns(&worker->planning.inspector);
	clockid_t clock;

	if (!pthread_getcpuclockid(worker->thread, &clock))
		cpu_ns += clock_ns(clock);
	if (cpu_ns != worker->cpu_ns)
		worker->ran_at = now;
	worker->cpu_ns = cpu_ns;
}

static bool has_got_stuck(struct worker *worker, uint64_t now)
{
	if (!worker->job || worker->job->is_stuck)
		return false;
	if (worker->pool->is_patient)
		note_running(worker, now);
	return now > MAX(worker->job->step_at, worker->ran_at) + JOB_STUCK_TIME;
}

void workers_supervise(struct workers *pool)
{
	uint64_t now = now_ns();
	struct worker *worker;

	if (pool->is_paused)
		return;
	DL_FOREACH(pool->list, worker)
		if (has_got_stuck(worker, now))
			admit_stuck(worker->job);
	if (!pool->schedule.waiting)
		return;
	if (has_idle(pool, NULL))
		pthread_cond_signal(&pool->has_work);
	else if (can_grow(pool) && schedule_needs_worker(&pool->schedule, now))
		workers_start_one(pool, &(struct planning){});
}

bool workers_are_busy(struct workers *pool, bool only_initial)
{
	return schedule_is_pending(&pool->schedule, only_initial,
				   has_idle(pool, NULL) || can_grow(pool));
}

static void halt(int number __maybe_unused)
{
	for (;;)
		pause();
}

void workers_stop(struct workers *pool)
{
	struct worker *worker, *next;

	pool->is_stopping = true;
	pthread_cond_broadcast(&pool->has_work);
	/* If a stuck worker ever wakes, it must not use what we are about to free. */
	sigaction(HALT_SIGNAL, &(struct sigaction){ .sa_handler = halt }, NULL);
	DL_FOREACH_SAFE(pool->list, worker, next) {
		if (!worker->job || !worker->job->is_stuck)
			continue;
		pthread_kill(worker->thread, HALT_SIGNAL);
		DL_DELETE(pool->list, worker);
	}
	while (pool->list)
		pthread_cond_wait(&pool->progress, &process_lock);
	while (pool->schedule.waiting)
		schedule_end(&pool->schedule, pool->schedule.waiting);
}
