// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/stall.h"

#include <utlist.h>

#include "event/loss.h"
#include "trace/decode/emit.h"
#include "trace/decode/snapshot.h"
#include "trace/kernel/task.h"

#define SAMPLES_PER_STALL 4
/* Of one process. Each holds a descriptor. */
#define WAITS_MAX 256

/* A call that a thread was seen in. */
struct wait {
	struct record head; /* of the sample that found it */
	uint64_t return_address, since;
	int watch;
	bool shows_progress; /* when it returns */
	char *function, *caller;
};

struct watched_process {
	struct decoder_process *process;
	struct watched_job *job;
	VEC(struct wait) waits;
	struct watched_process *prev, *next;
};

/* The processes of one job on this node. */
struct watched_job {
	char *key;
	struct watched_process *members;
	uint64_t progress_at, sampled_at;
	uint64_t stalled_since; /* 0 unless a stall has been reported */
	uint64_t moved_on_at; /* a return that may yet turn out to be the work of a kill */
	bool is_blind;
	UT_hash_handle hh;
};

void stall_watch(struct decoder_process *process)
{
	const struct process_facts *facts = &process->fs.facts;
	pid_t leader = process->origin.rank < 0 ? process->traced->pid :
						  (pid_t)(facts->launcher ?: facts->parent);
	struct decoder *decoder = process->decoder;
	__auto_free char *key = NULL;
	struct watched_job *job;

	if (process->watched || !decoder->stall_ns)
		return;
	key = xformat("%d %s", leader, process->origin.job);
	HASH_FIND_STR(decoder->watched_jobs, key, job);
	if (!job) {
		job = xcopy(&(struct watched_job){ xstring(key), .sampled_at = now_ns() },
			    sizeof(*job));
		HASH_ADD_KEYPTR(hh, decoder->watched_jobs, job->key, strlen(key), job);
	}
	process->watched =
		xcopy(&(struct watched_process){ process, .job = job }, sizeof(*process->watched));
	DL_APPEND(job->members, process->watched);
}

static void drop_wait(struct watched_process *member, struct wait *wait)
{
	close(wait->watch);
	free(wait->function);
	free(wait->caller);
	*wait = member->waits.items[--member->waits.count];
}

static void end_wait(struct watched_process *member, struct wait *wait)
{
	if (wait->shows_progress)
		member->job->progress_at = now_ns();
	drop_wait(member, wait);
}

static bool only_polls(const char *function)
{
	for (int i = 0; runtimes[i] && function; i++)
		if (runtimes[i]->only_polls && runtimes[i]->only_polls(function))
			return true;
	return false;
}

static bool is_in_runtime(const struct stack *stack)
{
	for (const struct frame *frame = stack->frames.items; frame < stack->caller; frame++)
		if (frame->is_runtime)
			return true;
	return false;
}

/* A job that cannot be watched raises no alarm. */
static void admit_blindness(struct watched_job *job, const struct record *head, int err)
{
	if (!job->is_blind)
		loss_admit(
			"probe", (pid_t)head->pid,
			"cannot tell whether the job of process %u stalls: no hardware breakpoint: %s (--stall 0 turns this off)",
			head->pid, strerror(-err));
	job->is_blind = true;
	job->progress_at = now_ns();
}

static void begin_wait(struct watched_process *member, const struct hit *hit,
		       const struct stack *stack)
{
	struct wait wait = { *hit->record, stack->caller->address, .since = now_ns() };
	struct event *described;
	const char *function;

	wait.watch = member->waits.count < WAITS_MAX ?
			     task_watch((pid_t)wait.head.tid, wait.return_address) :
			     -EMFILE;
	if (wait.watch < 0) {
		if (wait.watch != -ESRCH)
			admit_blindness(member->job, &wait.head, wait.watch);
		return;
	}
	described = event_new("process.stack");
	snapshot_describe(hit, stack, false, &described->fields);
	function = value_string(&described->fields, "function");
	wait.function = function ? xstring(function) : NULL;
	wait.caller = frames_name_place(stack->caller);
	wait.shows_progress = is_in_runtime(stack) && !only_polls(function);
	if (wait.shows_progress)
		member->job->progress_at = wait.since;
	*vec_add(&member->waits) = wait;
	event_free(described);
}

void stall_note_sample(const struct hit *hit)
{
	const struct thread_record *record = (const void *)hit->record;
	struct watched_process *member = hit->process->watched;
	const struct stack *stack = member ? frames_unwind(hit) : NULL;
	bool is_in_call = stack && stack->caller && !stack->caller->interrupted_sp;
	/* A rank that is blocked elsewhere may be the one that another node waits for. */
	bool is_blocked_rank = hit->process->origin.rank >= 0 &&
			       record->head.tid == record->head.pid &&
			       record->state != THREAD_RUNNING;

	if (!stack)
		return;
	vec_for_each(wait, &member->waits) {
		if (wait->head.tid != record->head.tid)
			continue;
		/* A stack that was cut short does not show that the thread has left the call. */
		if ((!stack->is_whole ||
		     (is_in_call && stack->caller->address == wait->return_address)) &&
		    !task_has_passed(wait->watch))
			return;
		end_wait(member, wait);
		break;
	}
	if (is_in_call && (is_blocked_rank || is_in_runtime(stack)))
		begin_wait(member, hit, stack);
}

static void end_returned_waits(struct watched_job *job)
{
	struct watched_process *member;

	DL_FOREACH(job->members, member)
		for (size_t i = member->waits.count; i--;)
			if (task_has_passed(member->waits.items[i].watch))
				end_wait(member, &member->waits.items[i]);
}

struct stall {
	struct watched_process *member;
	const struct wait *wait; /* NULL if the job has not stalled */
};

/* A call of a runtime says more than one of libc, and otherwise the oldest says most. */
static struct stall find_stall(struct watched_job *job, uint64_t time)
{
	uint64_t long_ago = now_ns() - MIN(now_ns(), time);
	struct watched_process *member;
	struct stall stall = {};

	DL_FOREACH(job->members, member)
		vec_for_each(wait, &member->waits)
			if (MAX(wait->since, job->progress_at) <= long_ago &&
			    (!stall.wait || (wait->shows_progress == stall.wait->shows_progress ?
						     wait->since < stall.wait->since :
						     wait->shows_progress)))
				stall = (struct stall){ member, wait };
	return stall;
}

/* The breakpoints are read only when the answer depends on them. */
static struct stall check_stall(struct watched_job *job, uint64_t time)
{
	if (find_stall(job, time).wait)
		end_returned_waits(job);
	return find_stall(job, time);
}

static void report_stall(struct watched_job *job, struct stall stall)
{
	struct event *event =
		decoder_process_event(stall.member->process, &stall.wait->head, "job.stall");
	struct watched_process *member;
	size_t count = 0;

	job->stalled_since = MAX(stall.wait->since, job->progress_at);
	DL_FOREACH(job->members, member) {
		snapshot_request(member->process, TRIGGER_STALL);
		count++;
	}
	event->mono_ns = now_ns();
	value_add_uint(&event->fields, "stalled_ns", event->mono_ns - job->stalled_since);
	value_add_uint(&event->fields, "processes", count);
	value_add_string(&event->fields, "function", stall.wait->function);
	value_add_string(&event->fields, "caller", stall.wait->caller);
	emit(event);
}

static void end_stall(struct watched_process *member, uint64_t time, const char *cause)
{
	struct decoder_process *process = member->process;
	struct record head = { time, process->traced->pid, .tid = process->traced->pid };
	struct event *event;

	copy_string(head.comm, process->fs.facts.comm);
	event = decoder_process_event(process, &head, "job.stall_end");
	value_add_string(&event->fields, "cause", cause);
	emit(event);
	member->job->stalled_since = member->job->moved_on_at = 0;
	member->job->progress_at = now_ns();
}

uint64_t stall_duration(const struct hit *hit)
{
	const struct watched_process *member = hit->process->watched;
	uint64_t since = member ? member->job->stalled_since : 0;

	return since ? hit->record->time - since : 0;
}

void stall_tick(struct decoder *decoder, uint64_t time)
{
	if (decoder->is_finishing)
		return;
	for (struct watched_job *job = decoder->watched_jobs; job; job = job->hh.next) {
		struct stall stall = check_stall(job, decoder->stall_ns);
		struct watched_process *member;

		if (stall.wait && !job->stalled_since)
			report_stall(job, stall);
		else if (job->moved_on_at && job->moved_on_at < time)
			end_stall(job->members, job->moved_on_at, "progress");
		else if (!stall.wait && job->stalled_since)
			job->moved_on_at = job->moved_on_at ?: now_ns();
		if (now_ns() < job->sampled_at + decoder->stall_ns / SAMPLES_PER_STALL ||
		    snapshot_is_behind(decoder))
			continue;
		job->sampled_at = now_ns();
		DL_FOREACH(job->members, member)
			snapshot_request(member->process, TRIGGER_SAMPLE);
	}
}

void stall_forget(struct decoder_process *process, const struct exit_record *exit)
{
	struct watched_process *member = process->watched;
	struct watched_job *job = member ? member->job : NULL;
	struct decoder *decoder = process->decoder;

	if (!job)
		return;
	/*
	 * Once a process is killed, the others' calls may return with an error. That is no
	 * progress.
	 */
	if (job->stalled_since && exit &&
	    (exit->sender.kind == SENDER_NONE || exit->sender.time < job->stalled_since) &&
	    !check_stall(job, decoder->stall_ns).wait)
		end_stall(member, exit->head.time, "progress");
	else if (job->stalled_since && (exit ? exit->status || job->members->prev == job->members :
					       !decoder->is_finishing))
		end_stall(member, exit ? exit->head.time : now_ns(), "exit");
	while (member->waits.count)
		drop_wait(member, member->waits.items);
	DL_DELETE(job->members, member);
	free(member->waits.items);
	free(member);
	process->watched = NULL;
	if (job->members)
		return;
	HASH_DEL(decoder->watched_jobs, job);
	free(job->key);
	free(job);
}
