// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/watcher.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "trace/watch/callback_probe.h"
#include "trace/watch/examine.h"
#include "trace/watch/ld_search.h"
#include "trace/watch/library.h"

#define SWEEP_INTERVAL_MS 1000
#define SWEEP_AFTER_JOBS 32
/* How long the decoder waits for a job, from when it was queued. */
#define CATCH_UP_TIME NS_PER_S

struct job {
	struct traced_process *process;
	/* For watcher_probe(); otherwise the job is to examine the process. */
	struct callback_request *request;
	struct job *prev, *next;
};

struct candidate {
	int fd;
	char *path;
	plan_list plans;
};

enum phase {
	PHASE_FINDING,
	PHASE_ATTACHING,
	PHASE_LIVE,
	PHASE_STOPPING
};

struct watcher {
	struct watcher_options options;
	struct planning planning;
	struct libraries libraries;
	struct callback_probe *callback_probes;
	VEC(struct candidate) candidates;
	pthread_t thread;
	int doorbell;
	unsigned int jobs_done;

	/* Under the process lock. */
	struct job *jobs;
	enum phase phase;
	pthread_cond_t progress;
};

static void add_job(struct watcher *watcher, struct traced_process *process,
		    struct callback_request *request)
{
	struct job *job = xzalloc(sizeof(*job));

	*job = (struct job){ .process = process_get(process), .request = request };
	if (!watcher->jobs)
		eventfd_write(watcher->doorbell, 1);
	DL_APPEND(watcher->jobs, job);
}

static void queue_examination(struct watcher *watcher, struct traced_process *process)
{
	if (process->is_queued || watcher->phase == PHASE_STOPPING)
		return;
	process->is_queued = true;
	process->queued_at = now_ns();
	add_job(watcher, process, NULL);
}

void watcher_notice(struct traced_process *process, struct mapping *mapping, void *watcher)
{
	if (examine_is_due(mapping) || process->fs)
		queue_examination(watcher, process);
	else
		mapping->examined = true;
}

void watcher_catch_up(struct watcher *watcher, struct traced_process *process, bool adopt)
{
	if (!watcher)
		return;
	if (adopt && !process->fs) {
		process->wants_fs = true;
		queue_examination(watcher, process);
	}
	while (process->queued_at) {
		uint64_t end = process->queued_at + CATCH_UP_TIME;
		struct timespec deadline = { (time_t)(end / NS_PER_S), (long)(end % NS_PER_S) };

		if (pthread_cond_clockwait(&watcher->progress, &process_lock, CLOCK_MONOTONIC,
					   &deadline))
			break;
	}
}

void watcher_probe(struct watcher *watcher, struct traced_process *process, uint64_t address,
		   uint64_t time, uint32_t library, const struct callback_site *probe)
{
	struct callback_request request = { address, time, library, *probe };

	if (watcher && watcher->phase != PHASE_STOPPING)
		add_job(watcher, process, xcopy(&request, sizeof(request)));
}

static struct job *take_job(struct watcher *watcher)
{
	LOCK_PROCESSES();
	struct job *job = watcher->jobs;

	if (!job)
		return NULL;
	DL_DELETE(watcher->jobs, job);
	if (!job->request)
		job->process->is_queued = false;
	return job;
}

static void finish_job(struct watcher *watcher, struct job *job)
{
	LOCK_PROCESSES();

	if (!job->process->is_queued)
		job->process->queued_at = 0;
	pthread_cond_broadcast(&watcher->progress);
	process_put(job->process);
	free(job->request);
	free(job);
}

static void sweep(struct watcher *watcher)
{
	libraries_sweep(&watcher->libraries);
	callback_probes_sweep(&watcher->callback_probes, false);
}

static void run_jobs(struct watcher *watcher)
{
	for (struct job *job; (job = take_job(watcher));) {
		libraries_check_writes(&watcher->libraries);
		if (job->request)
			callback_probe_attach(&watcher->callback_probes, &watcher->planning,
					      job->process, job->request);
		else
			examine_process(&watcher->planning, &watcher->libraries, job->process);
		finish_job(watcher, job);
		if (++watcher->jobs_done % SWEEP_AFTER_JOBS == 0 &&
		    watcher->planning.options.is_late)
			sweep(watcher);
	}
}

static int consider(struct watcher *watcher, int fd)
{
	__auto_free char *path = procfs_path_of(fd);
	plan_list plans;
	int err = path ? planning_for_file(&watcher->planning, fd, path, NULL, &plans) : -ENOENT;

	if (!err)
		*vec_add(&watcher->candidates) =
			(struct candidate){ fcntl(fd, F_DUPFD_CLOEXEC, 0), xstring(path), plans };
	return err;
}

static void consider_known(int fd, const char *path, void *watcher)
{
	int err = consider(watcher, fd);

	if (inspector_failed(err))
		log_warning("not tracing %s: %s", path, planning_strerror(err));
}

static int consider_named(struct watcher *watcher, const char *path)
{
	__auto_close int fd = fs_open(NULL, path);
	int err = fd < 0 ? fd : consider(watcher, fd);

	if (err == -ENODATA)
		log_warning("--lib %s holds no runtime that is being traced (see accelsnoop check)",
			    path);
	else if (err)
		log_error("cannot use --lib %s: %s", path, planning_strerror(err));
	return err == -ENODATA ? 0 : err;
}

static void set_phase(struct watcher *watcher, enum phase next)
{
	LOCK_PROCESSES();

	watcher->phase = MAX(watcher->phase, next);
	pthread_cond_broadcast(&watcher->progress);
	eventfd_write(watcher->doorbell, 1);
}

/* Returns the phase, which is at least @wanted. */
static enum phase await_phase(struct watcher *watcher, enum phase wanted)
{
	LOCK_PROCESSES();

	while (watcher->phase < wanted)
		pthread_cond_wait(&watcher->progress, &process_lock);
	return watcher->phase;
}

static void find_candidates(struct watcher *watcher)
{
	/* The command runs as that user, and NFS may keep a home folder from root. */
	ACT_AS(user, watcher->options.command ? rights_of_invoker() : NULL);

	ld_search(&watcher->planning.inspector, watcher->options.command, consider_known, watcher);
}

static void attach_candidates(struct watcher *watcher, bool wanted)
{
	vec_for_each(candidate, &watcher->candidates) {
		if (wanted)
			library_attach(&watcher->libraries, candidate->fd, candidate->path,
				       &candidate->plans, false);
		else
			free(candidate->plans.items);
		close(candidate->fd);
		free(candidate->path);
	}
	free(watcher->candidates.items);
}

static void *watch(void *argument)
{
	struct watcher *watcher = argument;
	struct pollfd wakers[] = { { watcher->doorbell, POLLIN, 0 },
				   { watcher->libraries.write_notices, POLLIN, 0 } };
	uint64_t swept_at = now_ns();
	eventfd_t rings;

	find_candidates(watcher);
	attach_candidates(watcher, await_phase(watcher, PHASE_ATTACHING) != PHASE_STOPPING);
	run_jobs(watcher);
	watcher->planning.options.is_late = true;
	set_phase(watcher, PHASE_LIVE);
	while (await_phase(watcher, PHASE_LIVE) != PHASE_STOPPING) {
		if (poll(wakers, ARRAY_SIZE(wakers), SWEEP_INTERVAL_MS) > 0)
			eventfd_read(watcher->doorbell, &rings);
		libraries_check_writes(&watcher->libraries);
		run_jobs(watcher);
		if (now_ns() - swept_at >= SWEEP_INTERVAL_MS * NS_PER_MS) {
			sweep(watcher);
			swept_at = now_ns();
		}
	}
	run_jobs(watcher);
	return NULL;
}

struct watcher *watcher_start(const struct watcher_options *options,
			      const struct watcher_listener *listener)
{
	struct watcher *watcher = xzalloc(sizeof(*watcher));
	int err;

	*watcher = (struct watcher){
		.options = *options,
		.planning.options = options->planning,
		.doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
		.progress = PTHREAD_COND_INITIALIZER,
	};
	err = libraries_open(&watcher->libraries, listener, options->release_idle);
	if (err)
		log_error(
			"cannot watch libraries for changes: %s (raise fs.inotify.max_user_instances)",
			strerror(-err));
	inspector_start(&watcher->planning.inspector);
	for (size_t i = 0; i < options->library_count && !err; i++)
		err = consider_named(watcher, options->libraries[i]);
	if (!err && !start_thread(&watcher->thread, "watcher", watch, watcher))
		return watcher;
	attach_candidates(watcher, false);
	watcher_stop(watcher);
	free(watcher);
	return NULL;
}

void watcher_go_live(struct watcher *watcher)
{
	set_phase(watcher, PHASE_ATTACHING);
	await_phase(watcher, PHASE_LIVE);
}

void watcher_stop(struct watcher *watcher)
{
	set_phase(watcher, PHASE_STOPPING);
	if (watcher->thread)
		pthread_join(watcher->thread, NULL);
	callback_probes_sweep(&watcher->callback_probes, true);
	libraries_close(&watcher->libraries);
	inspector_stop(&watcher->planning.inspector);
	close_descriptor(&watcher->doorbell);
}
