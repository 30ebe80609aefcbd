// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/schedule.h"

#include <utlist.h>

struct watch_job *schedule_add(struct schedule *schedule, enum job_kind kind,
			       struct traced_process *process, void *detail)
{
	struct watch_job *job = xzalloc(sizeof(*job));

	*job = (struct watch_job){ kind, process, detail, .queued_at = now_ns() };
	if (process)
		process_get(process)->watcher_jobs++;
	DL_APPEND(schedule->waiting, job);
	return job;
}

static uid_t user_of(struct watch_job *job)
{
	if (!job->has_user)
		job->user = job->process->fs ?
				    job->process->fs->rights.uid :
				    procfs_status_number(job->process->pid, "Uid", NOBODY);
	job->has_user = true;
	return job->user;
}

static bool has_used_up_share(struct schedule *schedule, struct watch_job *job)
{
	size_t running, own = 0;
	struct watch_job *other;

	DL_COUNT(schedule->running, other, running);
	if (running < JOBS_PER_USER_MAX || !(job->process || job->has_user))
		return false;
	DL_FOREACH(schedule->running, other)
		own += (other->process || other->has_user) && user_of(other) == user_of(job);
	return own >= JOBS_PER_USER_MAX;
}

/* The ranks of a job all map the same files, and one worker is enough to wait for each. */
static bool needs_busy_file(const struct schedule *schedule, const struct watch_job *job)
{
	const struct watch_job *other;

	DL_FOREACH(schedule->running, other) {
		if (!other->file || job->kind != JOB_EXAMINE)
			continue;
		vec_for_each(mapping, &job->process->mappings)
			if (mapping->file == other->file && !mapping->examined)
				return true;
	}
	return false;
}

struct watch_job *schedule_next(struct schedule *schedule)
{
	struct watch_job *job;

	DL_FOREACH(schedule->waiting, job)
		if (!needs_busy_file(schedule, job) && !has_used_up_share(schedule, job))
			break;
	return job;
}

void schedule_start(struct schedule *schedule, struct watch_job *job)
{
	DL_DELETE(schedule->waiting, job);
	DL_APPEND(schedule->running, job);
	job->step_at = now_ns();
	if (job->kind == JOB_EXAMINE)
		job->process->is_queued = false;
}

void schedule_end(struct schedule *schedule, struct watch_job *job)
{
	struct watch_job **list = job->step_at ? &schedule->running : &schedule->waiting;

	DL_DELETE(*list, job);
	if (job->process) {
		if (!--job->process->watcher_jobs)
			job->process->queued_at = 0;
		process_put(job->process);
	}
	free(job->detail);
	free(job);
}

bool schedule_needs_worker(struct schedule *schedule, uint64_t now)
{
	const struct watch_job *next = schedule_next(schedule), *job;

	if (!next)
		return false;
	DL_FOREACH(schedule->running, job)
		if (now < job->step_at + JOB_PATIENCE)
			return now >= next->queued_at + JOB_PATIENCE;
	return true;
}

bool schedule_is_pending(struct schedule *schedule, bool only_initial, bool has_spare_worker)
{
	struct watch_job *next = schedule_next(schedule), *job;
	/* Initial jobs are the oldest. */
	bool is_due = next && (next->is_initial || !only_initial);

	DL_FOREACH(schedule->running, job)
		if (!job->is_stuck && (job->is_initial || !only_initial || is_due))
			return true;
	return is_due && has_spare_worker;
}

void schedule_step(struct watch_job *job, const struct file *file, const char *path)
{
	job->file = file;
	copy_string(job->path, path);
	job->step_at = now_ns();
	job->is_stuck = false;
}
