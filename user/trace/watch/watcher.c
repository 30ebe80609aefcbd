// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/background.h"
#include "trace/process/sideband.h"
#include "trace/process/translator.h"
#include "trace/watch/callback_probe.h"
#include "trace/watch/examine.h"
#include "trace/watch/interpreter.h"
#include "trace/watch/known.h"
#include "trace/watch/remembered.h"
#include "trace/watch/retry.h"
#include "trace/watch/upkeep.h"
#include "trace/watch/workers.h"

#define ROUND_INTERVAL_MS 100
#define ROUND_INTERVAL_IDLE_MS 1000
#define CHECK_INTERVAL (900 * NS_PER_MS)
#define SIDEBAND_INTERVAL (5 * NS_PER_MS)
/* How long the decoder waits for a job, from when it was queued. */
#define CATCH_UP_TIME NS_PER_S

struct watcher {
	struct watcher_options options;
	struct libraries libraries;
	struct callback_probe *callback_probes;
	struct interpreters interpreters;
	candidate_list candidates; /* the search's own */
	pthread_t thread;
	int doorbell;

	/* Under the process lock. */
	struct workers workers;
	bool is_loaded; /* BPF is */
	bool is_dozing, is_stopping;
	uint64_t checked_at;
};

static struct watch_job *add_job(struct watcher *watcher, enum job_kind kind,
				 struct traced_process *process, void *detail)
{
	struct watch_job *job = schedule_add(&watcher->workers.schedule, kind, process, detail);

	job->is_initial = !watcher->is_loaded;
	pthread_cond_signal(&watcher->workers.has_work);
	if (watcher->is_dozing)
		eventfd_write(watcher->doorbell, 1);
	watcher->is_dozing = false;
	return job;
}

static void queue_examination(struct traced_process *process, void *context)
{
	struct watcher *watcher = context;

	if (process->is_queued || watcher->is_stopping)
		return;
	process->is_queued = true;
	process->queued_at = now_ns();
	add_job(watcher, JOB_EXAMINE, process, NULL);
}

void watcher_notice(struct traced_process *process, struct mapping *mapping, void *watcher)
{
	if (examine_is_due(mapping) || process->fs)
		queue_examination(process, watcher);
	else
		mapping->examined = true;
}

void watcher_catch_up(struct watcher *watcher, struct traced_process *process, bool adopt)
{
	if (!watcher)
		return;
	if (adopt && !process->fs) {
		process->wants_fs = true;
		queue_examination(process, watcher);
	}
	while (process->queued_at && wait_until(&watcher->workers.progress, &process_lock,
						process->queued_at + CATCH_UP_TIME))
		;
}

void watcher_probe(struct watcher *watcher, struct traced_process *process, uint64_t address,
		   uint64_t time, uint32_t library, const struct callback_site *probe)
{
	struct callback_request request = { address, time, library, *probe };

	if (!process->callbacks_owed++)
		process->callbacks_owed_since = now_ns();
	if (watcher && !watcher->is_stopping)
		add_job(watcher, JOB_PROBE, process, xcopy(&request, sizeof(request)));
}

bool watcher_had_probed(struct watcher *watcher, struct traced_process *process, uint64_t time)
{
	uint64_t deadline = process->callbacks_owed_since + CATCH_UP_TIME;

	/* What is owed may turn out to have its probe already. */
	while (watcher && !watcher->is_stopping && process->callbacks_owed &&
	       process->callback_probed_at < time &&
	       wait_until(&watcher->workers.progress, &process_lock, deadline))
		;
	return !process->callbacks_owed && process->callback_probed_at < time;
}

/* Returns false if tracing ends before it has begun. */
static bool await_loading(struct watcher *watcher, struct watch_job *job)
{
	LOCK_PROCESSES();

	while (!watcher->is_loaded && !watcher->is_stopping)
		pthread_cond_wait(&watcher->workers.progress, &process_lock);
	schedule_step(job, NULL, "the known libraries");
	return watcher->is_loaded;
}

static void run_job(struct worker *worker, void *context)
{
	struct watcher *watcher = context;
	struct libraries *libraries = &watcher->libraries;
	struct planning *planning = &worker->planning;
	struct watch_job *job = worker->job;

	switch (job->kind) {
	case JOB_SEARCH:
		known_search(&watcher->candidates, planning, watcher->options.command, job);
		known_attach(&watcher->candidates, await_loading(watcher, job) ? libraries : NULL);
		break;
	case JOB_RECALL:
		known_recall(planning, libraries, job);
		break;
	case JOB_EXAMINE:
		examine_process(planning, libraries, job);
		interpreters_examine(&watcher->interpreters, planning, libraries, job);
		break;
	case JOB_PROBE:
		callback_probe_attach(&watcher->callback_probes, planning, job->process,
				      job->detail);
		break;
	case JOB_CHECK:
		upkeep_check_files(libraries, job);
		break;
	}
}

/* Returns how long to sleep, or -1 to end. */
static int tend_jobs(struct watcher *watcher, bool is_urgent)
{
	struct schedule *schedule = &watcher->workers.schedule;
	uint64_t now = now_ns();
	struct watch_job *check;
	LOCK_PROCESSES();

	if (watcher->is_stopping)
		return -1;
	workers_supervise(&watcher->workers);
	is_urgent |= schedule->waiting || schedule->running;
	if (watcher->is_loaded && now > watcher->checked_at + CHECK_INTERVAL) {
		watcher->checked_at = now;
		retry_find_due(queue_examination, watcher, now);
		DL_SEARCH_SCALAR(schedule->waiting, check, kind, JOB_CHECK);
		if (!check)
			add_job(watcher, JOB_CHECK, NULL, NULL);
	}
	watcher->is_dozing = !is_urgent;
	return is_urgent ? ROUND_INTERVAL_MS : ROUND_INTERVAL_IDLE_MS;
}

static void *watch(void *argument)
{
	struct watcher *watcher = argument;
	struct pollfd wakers[] = { { watcher->doorbell, POLLIN, 0 },
				   { watcher->libraries.write_notices, POLLIN, 0 } };
	eventfd_t rings;

	for (int wait_ms; (wait_ms = tend_jobs(watcher, upkeep_sweep(&watcher->libraries))) >= 0;) {
		callback_probes_sweep(&watcher->callback_probes, false);
		interpreters_sweep(&watcher->interpreters, &watcher->libraries, false);
		if (poll(wakers, ARRAY_SIZE(wakers), wait_ms) > 0)
			eventfd_read(watcher->doorbell, &rings);
	}
	return NULL;
}

static void queue_recall(const char *entry, void *watcher)
{
	LOCK_PROCESSES();
	struct watch_job *job = add_job(watcher, JOB_RECALL, NULL, xstring(entry));

	job->has_user = true;
	job->user = strtoul(entry, NULL, 10);
}

static int start_first_worker(struct watcher *watcher, const struct planning *planning)
{
	LOCK_PROCESSES();

	if (!watcher->options.without_probes)
		add_job(watcher, JOB_SEARCH, NULL, NULL);
	return workers_start_one(&watcher->workers, planning);
}

struct watcher *watcher_start(const struct watcher_options *options,
			      const struct watcher_listener *listener)
{
	struct watcher *watcher = xzalloc(sizeof(*watcher));
	struct planning planning = { .options = options->planning };
	int err;

	planning.options.runtimes &= ~runtimes_of_interpreters();
	*watcher = (struct watcher){
		.options = *options,
		.libraries = { .listener = *listener,
			       .releases_idle = options->release_idle,
			       .without_probes = options->without_probes },
		.workers = { .run = run_job,
			     .context = watcher,
			     .options = planning.options,
			     .is_paused = true,
			     /* A single look has no later in which to make up for a file. */
			     .is_patient = options->without_probes,
			     .has_work = PTHREAD_COND_INITIALIZER,
			     .progress = PTHREAD_COND_INITIALIZER },
	};
	if (options->without_probes)
		translators_ignore();
	err = libraries_open(&watcher->libraries);
	watcher->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (!err && watcher->doorbell < 0)
		err = -errno;
	if (err)
		log_error(
			"cannot watch libraries for changes: %s (raise fs.inotify.max_user_instances)",
			strerror(-err));
	inspector_start(&planning.inspector);
	for (size_t i = 0; i < options->library_count && !err; i++)
		err = known_add_named(&watcher->candidates, &planning, options->libraries[i]);
	err = err ?: start_first_worker(watcher, &planning);
	if (err)
		inspector_stop(&planning.inspector);
	else if (!options->without_probes)
		remembered_each(queue_recall, watcher);
	if (!err && !start_thread(&watcher->thread, "watcher", watch, watcher))
		return watcher;
	watcher_stop(watcher);
	watcher_free(watcher);
	return NULL;
}

static void begin_attaching(struct watcher *watcher)
{
	struct workers *workers = &watcher->workers;
	struct watch_job *job;
	LOCK_PROCESSES();

	watcher->is_loaded = true;
	workers->is_paused = false;
	workers->options.is_late = !watcher->options.without_probes;
	/* It was not the worker that held these up. */
	DL_FOREACH(workers->schedule.waiting, job)
		job->queued_at = now_ns();
	DL_FOREACH(workers->schedule.running, job)
		job->step_at = now_ns();
	pthread_cond_broadcast(&workers->has_work);
	pthread_cond_broadcast(&workers->progress);
}

/* Waits briefly. Returns whether there is more to wait for. */
static bool await_jobs(struct watcher *watcher, bool only_initial)
{
	uint64_t deadline = now_ns() + SIDEBAND_INTERVAL;
	struct workers *workers = &watcher->workers;
	LOCK_PROCESSES();

	workers_supervise(workers);
	while (workers_are_busy(workers, only_initial))
		if (!wait_until(&workers->progress, &process_lock, deadline))
			return true;
	return false;
}

void watcher_go_live(struct watcher *watcher)
{
	begin_attaching(watcher);
	while (await_jobs(watcher, true))
		sideband_read();
}

static bool refuse_new_jobs(struct watcher *watcher)
{
	LOCK_PROCESSES();

	watcher->is_stopping = true;
	pthread_cond_broadcast(&watcher->workers.progress);
	eventfd_write(watcher->doorbell, 1);
	return watcher->is_loaded;
}

static void stop_workers(struct watcher *watcher)
{
	LOCK_PROCESSES();

	workers_stop(&watcher->workers);
}

void watcher_stop(struct watcher *watcher)
{
	bool is_loaded = refuse_new_jobs(watcher);

	if (watcher->thread)
		pthread_join(watcher->thread, NULL);
	while (is_loaded && await_jobs(watcher, false))
		sideband_read();
	stop_workers(watcher);
	if (!is_loaded)
		known_attach(&watcher->candidates, NULL);
	callback_probes_sweep(&watcher->callback_probes, true);
	interpreters_sweep(&watcher->interpreters, &watcher->libraries, true);
	libraries_stop(&watcher->libraries);
	close_descriptor(&watcher->doorbell);
}

void watcher_free(struct watcher *watcher)
{
	if (watcher)
		libraries_free(&watcher->libraries);
	free(watcher);
}
