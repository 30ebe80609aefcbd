// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/decoder_process.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <utlist.h>

#include "event/loss.h"
#include "trace/decode/decoder.h"
#include "trace/decode/ending.h"
#include "trace/decode/stall.h"
#include "trace/decode/start.h"
#include "trace/kernel/kernel.h"
#include "trace/plug/plug.h"
#include "trace/process/targets.h"
#include "trace/watch/watcher.h"

/* A thread sends a hit's blobs and its record within microseconds, unless it is descheduled. */
#define BLOB_LIFE (3 * NS_PER_S)
#define SWEEP_INTERVAL (3 * NS_PER_S)
/* The first probe tells more than /proc does, so a new process gets this long to hit one. */
#define ANNOUNCE_AFTER (500 * NS_PER_MS)

/* The watcher may not have got to the process in time, so this is tried again. Needs the lock. */
static void take_fs(struct decoder_process *process)
{
	const struct fs_context *found = process->traced->fs;
	struct fs_context fs;

	if (process->has_fs || !found)
		return;
	fs = *found;
	if (process->is_introduced) {
		fs.facts = process->fs.facts;
		if (fs.rights.uid != process->fs.rights.uid ||
		    fs.rights.gid != process->fs.rights.gid)
			fs.rights = process->fs.rights;
	}
	process->fs = fs;
	process->has_fs = true;
	if (!process->is_introduced)
		origin_from_facts(&process->origin, &fs.facts);
}

/* The table runs ahead, and may already show an exec that is still to come. Needs the lock. */
static bool was_running(const struct traced_process *traced)
{
	vec_for_each(mapping, &traced->mappings)
		if (!traced->born && !mapping->since && mapping->file->library)
			return true;
	return !traced->born && !traced->exec_time;
}

/* A wrapper whose child has become a rank is no rank itself. Needs the lock. */
static void mark_ancestors(const struct traced_process *traced)
{
	struct traced_process *ancestor;

	for (; (ancestor = process_find(traced->parent, traced->born)) &&
	       !ancestor->has_decoded_descendant;
	     traced = ancestor)
		ancestor->has_decoded_descendant = true;
}

/* Needs the process lock. */
static struct decoder_process *create(struct decoder *decoder, struct traced_process *traced,
				      uint64_t time)
{
	struct decoder_process *process = xzalloc(sizeof(*process));

	traced->decoded = process;
	process->decoder = decoder;
	process->traced = process_get(traced);
	process->since = time;
	watcher_catch_up(decoder->watcher, traced, true);
	process->is_existing = was_running(traced);
	process->fs = fs_context_of_nobody;
	origin_from_facts(&process->origin, &process->fs.facts);
	take_fs(process);
	mark_ancestors(traced);
	DL_APPEND(decoder->processes, process);
	decoder->process_total++;
	return process;
}

struct decoder_process *decoder_process_of(struct decoder *decoder, struct traced_process *traced,
					   uint64_t time)
{
	LOCK_PROCESSES();

	if (!traced->listed)
		return NULL;
	return traced->decoded ?: create(decoder, traced, time);
}

static bool maps_runtime(const struct traced_process *traced)
{
	/* The watcher is behind. Only it knows whether the process is in the chosen cgroup. */
	if (traced->queued_at && !kernel_settings()->cgroup)
		vec_for_each(mapping, &traced->mappings)
			if (mapping->file->library && mapping->since >= traced->exec_time)
				return true;
	return traced->mapped_runtime_at > traced->exec_time;
}

/* Whether a launcher has started it as a rank, and it is ending before anything was traced. */
static bool is_stillborn_rank(const struct traced_process *traced,
			      const struct process_record *record)
{
	const struct process_facts *facts = &record->facts;
	struct origin origin;

	origin_from_facts(&origin, facts);
	return origin.is_task && facts->launcher && facts->launcher == facts->parent &&
	       !origin_launcher_kind(facts->comm) && !traced->has_decoded_descendant;
}

/* Returns false if the process is not in the table. */
static bool find_listed(struct decoder *decoder, const struct record *record, uint64_t time,
			struct decoder_process **found)
{
	const struct process_record *introduction =
		record->kind == RECORD_PROCESS ? (const void *)record : NULL;
	bool hit_a_probe = introduction ? introduction->hit_a_probe : record->library;
	LOCK_PROCESSES();
	struct traced_process *traced = process_find((pid_t)record->pid, time);

	*found = traced ? traced->decoded : NULL;
	if (*found)
		take_fs(*found);
	if (!traced || *found)
		return traced;
	if (!hit_a_probe)
		watcher_catch_up(decoder->watcher, traced, false);
	if (hit_a_probe || maps_runtime(traced)) {
		*found = create(decoder, traced, time);
	} else if (introduction && is_stillborn_rank(traced, introduction)) {
		*found = create(decoder, traced, time);
		(*found)->has_no_runtime = true;
		decoder->process_total--;
	}
	return true;
}

struct decoder_process *decoder_process_find(struct decoder *decoder, const struct record *record)
{
	struct decoder_process *process;

	/*
	 * The notice of its birth may have been lost. A snapshot, though, may be of one that has
	 * ended.
	 */
	if (find_listed(decoder, record, record->time, &process) ||
	    (!record->library && record->kind != RECORD_PROCESS))
		return process;
	targets_seed((pid_t)record->pid);
	find_listed(decoder, record, FOREVER, &process);
	return process;
}

void decoder_process_follow(pid_t pid)
{
	int err = bpf_map_update_elem(kernel_map("followed"), &pid, &(bool){ true }, BPF_ANY);

	if (err)
		loss_admit("process", pid, "cannot follow process %d until it hits a probe: %s",
			   pid, strerror(-err));
}

/* The kernel does that at an exit, but the process may have been gone before it was followed. */
static void unfollow(pid_t pid)
{
	if (!procfs_is_running(pid))
		bpf_map_delete_elem(kernel_map("followed"), &pid);
}

void decoder_process_found(struct decoder *decoder, struct traced_process *traced)
{
	struct decoder_process *process = decoder_process_of(decoder, traced, now_ns());

	unfollow(traced->pid);
	if (traced->was_passed_over)
		loss_admit(
			"process", traced->pid,
			"process %d has ended before its libraries were recognised, so its end is not recorded",
			traced->pid);
	traced->was_passed_over = false;
	if (!process || process->is_introduced)
		return;
	origin_read_ancestors(traced->pid, &process->fs.facts);
	origin_from_facts(&process->origin, &process->fs.facts);
}

uint32_t decoder_process_runtimes(const struct decoder_process *process, uint64_t time)
{
	LOCK_PROCESSES();
	uint32_t mapped = 0;

	vec_for_each(mapping, &process->traced->mappings)
		if (mapping->file->library && mapping_is_live(mapping, time))
			vec_for_each(plan, &mapping->file->library->plans)
				mapped |= 1 << plan->runtime;
	return mapped;
}

void *decoder_process_state(struct decoder_process *process, unsigned int runtime)
{
	if (!process->states[runtime])
		process->states[runtime] = xzalloc(runtimes[runtime]->state_size);
	return process->states[runtime];
}

void decoder_process_depart(struct decoder_process *process, const struct record *record,
			    enum departure why)
{
	for (int i = 0; runtimes[i]; i++) {
		struct hit hit = { .record = record,
				   .process = process,
				   .state = process->states[i] };

		if (hit.state && runtimes[i]->depart)
			runtimes[i]->depart(&hit, why);
	}
}

static bool has_execed(const struct decoder_process *process, uint64_t time)
{
	LOCK_PROCESSES();

	return process->since < process->traced->exec_time && process->traced->exec_time < time;
}

void decoder_process_introduce(struct decoder_process *process, const struct process_record *record)
{
	if (has_execed(process, record->head.time))
		decoder_process_depart(process, &record->head, DEPARTURE_EXEC);
	process->since = record->head.time;
	if (process->fs.rights.uid != record->uid || process->fs.rights.gid != record->gid)
		process->fs.rights = (struct rights){ .uid = record->uid, .gid = record->gid };
	process->fs.facts = record->facts;
	process->is_introduced = true;
	origin_from_facts(&process->origin, &record->facts);
}

struct event *decoder_process_event(struct decoder_process *process, const struct record *record,
				    const char *type)
{
	const struct origin *origin = &process->origin;
	struct event *event = event_new(type);

	if (!*process->fs.facts.comm)
		copy_string(process->fs.facts.comm, record->comm);
	start_announce(process);
	event->mono_ns = record->time;
	event->pid = (int)record->pid;
	event->tid = (int)record->tid;
	event->comm = event_keep(event, record->comm);
	event->rank = origin->rank;
	event->job = *origin->job ? origin->job : NULL;
	event->scheduler_job = *origin->scheduler_job ? origin->scheduler_job : NULL;
	event->container = *origin->container ? origin->container : NULL;
	return event;
}

static void destroy(struct decoder_process *process)
{
	ending_free(process->ending);
	LOCK_PROCESSES();

	for (int i = 0; i < RUNTIME_MAX; i++)
		free(process->states[i]);
	blobs_drop_before(&process->blobs, FOREVER);
	DL_DELETE(process->decoder->processes, process);
	process->traced->decoded = NULL;
	process_unlist(process->traced);
	process_put(process->traced);
	free(process);
}

/* Returns the process, if it is one whose end is reported. Otherwise forgets it. */
static struct decoder_process *take_exit(struct decoder *decoder, pid_t pid, uint64_t time)
{
	LOCK_PROCESSES();
	struct traced_process *traced = process_find(pid, time);

	if (!traced)
		return NULL;
	watcher_catch_up(decoder->watcher, traced, false);
	if (traced->decoded || maps_runtime(traced))
		return traced->decoded ?: create(decoder, traced, time);
	traced->was_passed_over = traced->queued_at;
	process_unlist(traced);
	return NULL;
}

void decoder_processes_exit(struct decoder *decoder, const struct exit_record *record)
{
	struct decoder_process *process =
		take_exit(decoder, (pid_t)record->head.pid, record->head.time);

	if (!process)
		return;
	stall_forget(process, record);
	ending_exit(process, record);
	destroy(process);
}

static void abandon(struct decoder_process *process)
{
	pid_t pid = process->traced->pid;

	start_announce(process);
	stall_forget(process, NULL);
	decoder_process_depart(process,
			       &(struct record){ .time = now_ns(), .pid = pid, .tid = pid },
			       DEPARTURE_TRACING_ENDS);
	destroy(process);
}

/* An exit that found the ring full is never heard of. */
static void check_presence(struct traced_process *traced, void *time)
{
	if (traced->ended_at == FOREVER && kill(traced->pid, 0) && errno == ESRCH)
		traced->ended_at = now_ns();
	if (traced->ended_at < *(uint64_t *)time && !traced->decoded)
		process_unlist(traced);
}

static bool has_vanished(const struct decoder_process *process, uint64_t time)
{
	LOCK_PROCESSES();

	return process->traced->ended_at < time;
}

static void forget_before(uint64_t time, bool sweep)
{
	LOCK_PROCESSES();

	process_forget_before(time);
	if (sweep)
		process_each(check_presence, &time);
}

void decoder_processes_tick(struct decoder *decoder, uint64_t time)
{
	/* A record is stamped before it is sent, so a few older ones may still come. */
	uint64_t long_ago = time - MIN(time, BLOB_LIFE);
	bool sweep = time > decoder->swept_at + SWEEP_INTERVAL;
	struct decoder_process *process, *next;

	forget_before(long_ago, sweep);
	decoder->swept_at = sweep ? time : decoder->swept_at;
	DL_FOREACH_SAFE(decoder->processes, process, next) {
		for (int i = 0; runtimes[i]; i++)
			if (process->states[i] && runtimes[i]->tick)
				runtimes[i]->tick(process, process->states[i], time);
		blobs_drop_before(&process->blobs, long_ago);
		if (process->is_existing || time > process->since + ANNOUNCE_AFTER)
			start_announce(process);
		if (process->is_announced)
			stall_watch(process);
		if (sweep && has_vanished(process, time))
			abandon(process);
	}
}

static void count_and_unlist(struct traced_process *traced, void *total)
{
	*(uint64_t *)total += maps_runtime(traced);
	process_unlist(traced);
}

uint64_t decoder_processes_end(struct decoder *decoder)
{
	while (decoder->processes)
		abandon(decoder->processes);
	LOCK_PROCESSES();

	process_each(count_and_unlist, &decoder->process_total);
	return decoder->process_total;
}
