// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/processes.h"

#include <signal.h>
#include <utlist.h>

#include "event/meaning.h"
#include "analysis/jobs.h"
#include "analysis/storm.h"

/* An ended process is kept a while, as an event of one of its threads can follow its exit. */
#define MAX_ENDED 1024
#define MAX_LIVE 32768

static bool is_own_signal(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static bool same_job(const char *a, const char *b)
{
	return !strncmp(a ?: "", b ?: "", MAX_JOB_NAME);
}

static bool is_child_of(const struct report_process *child, const struct report_process *rank)
{
	return rank->uses_mpi && rank->rank == child->rank && rank->id.host == child->id.host &&
	       same_job(rank->job, child->job) &&
	       (!rank->initialized || rank->first <= child->last) &&
	       (!rank->ended || child->last <= rank->last + NS_PER_S);
}

/* What a rank forks inherits its variables and its libraries, and so looks like that rank. */
static bool is_forked_helper(const struct processes *processes,
			     const struct report_process *process)
{
	const struct report_process *other;

	if (process->uses_mpi || process->rank == RANK_UNKNOWN ||
	    process->outcome.first[INCIDENT_FAULT].json)
		return false;
	DL_FOREACH(processes->live.head, other)
		if (is_child_of(process, other))
			return true;
	DL_FOREACH(processes->ended.head, other)
		if (is_child_of(process, other))
			return true;
	return false;
}

static void enqueue(struct process_queue *queue, struct report_process *process)
{
	DL_APPEND(queue->head, process);
	queue->count++;
}

static void dequeue(struct process_queue *queue, struct report_process *process)
{
	DL_DELETE(queue->head, process);
	queue->count--;
}

static void unindex(struct processes *processes, struct report_process *process)
{
	if (process->indexed && processes->index)
		HASH_DEL(processes->index, process);
	process->indexed = false;
}

static void discard(struct processes *processes, struct process_queue *queue,
		    struct report_process *process)
{
	unindex(processes, process);
	dequeue(queue, process);
	outcome_free(&process->outcome);
	free(process->job);
	free(process);
}

/* A process that has not ended counts as alive until @now. */
static void retire_oldest(struct processes *processes, struct process_queue *queue, uint64_t now)
{
	struct report_process *process = queue->head;
	bool clean_exit = process->ended && !process->signal && !process->exit_code &&
			  (process->finalized || !process->initialized);

	if (process->initialized)
		process->born = process->first;
	if (!process->ended)
		process->last = MAX(process->last, now);
	if (clean_exit || process->outcome.first[INCIDENT_FAULT].json)
		outcome_forget(&process->outcome, INCIDENT_EXIT);
	if (!is_forked_helper(processes, process))
		jobs_add(processes->jobs, process);
	discard(processes, queue, process);
}

static bool is_another_process(const struct report_process *process, const struct event *event)
{
	/* The last count of a storm may be collected after the exit. */
	if (process->ended && !event_is_storm_count(event) && event_time(event) > process->last)
		return true;
	if (event->rank != RANK_UNKNOWN && process->rank != RANK_UNKNOWN &&
	    event->rank != process->rank)
		return true;
	if (event->job && process->job && !same_job(event->job, process->job))
		return true;
	return process->initialized && event_is(event, "mpi.init");
}

static struct report_process *find_or_add(struct processes *processes, const struct event *event,
					  const char *host)
{
	const struct process_id id = { host, event->pid };
	struct report_process *process;

	HASH_FIND(hh, processes->index, &id, sizeof(id), process);
	if (process && !is_another_process(process, event))
		return process;
	if (process)
		unindex(processes, process);

	process = xzalloc(sizeof(*process));
	process->id = id;
	process->serial = ++processes->serial;
	process->rank = RANK_UNKNOWN;
	process->first = event_time(event);
	process->born = MIN(processes->run_start, process->first);
	process->indexed = true;
	outcome_init(&process->outcome, processes->quotas);
	HASH_ADD(hh, processes->index, id, sizeof(id), process);
	enqueue(&processes->live, process);
	return process;
}

static void identify(struct report_process *process, const struct event *event)
{
	if (event->rank != RANK_UNKNOWN)
		process->rank = event->rank;
	if (event->job && !process->job)
		process->job = xformat("%.*s", MAX_JOB_NAME, event->job);
	/* Other threads may have names of their own. */
	if (event->comm && (!*process->comm || event->tid == event->pid))
		snprintf(process->comm, sizeof(process->comm), "%s", event->comm);
	process->first = MIN(process->first, event_time(event));
	if (!process->ended)
		process->last = MAX(process->last, event_time(event));
}

static void add_error(struct processes *processes, struct report_process *process,
		      const struct event *error)
{
	bool fatal = value_bool(&error->fields, "fatal");
	struct buf caller = {};

	processes->storms.quota = &processes->storm_quota;
	buf_puts(&caller, event_text(error, "caller") ?: "");
	storm_attribute(&processes->storms, process->serial, error, &caller);
	outcome_add_error(&process->outcome, error, caller.size ? buf_string(&caller) : NULL);
	outcome_add_incident(&process->outcome, fatal ? INCIDENT_FAULT : INCIDENT_SWALLOWED, error,
			     process->id.host);
	buf_free(&caller);
}

static void add_exit(struct processes *processes, struct report_process *process,
		     const struct event *event)
{
	dequeue(&processes->live, process);
	enqueue(&processes->ended, process);
	process->ended = true;
	process->exit_code = (int)value_int(&event->fields, "exit_code", 0);
	process->signal = (int)value_int(&event->fields, "signal", 0);
	outcome_add_incident(&process->outcome,
			     is_own_signal(process->signal) ? INCIDENT_FAULT : INCIDENT_EXIT, event,
			     process->id.host);
}

const struct report_process *processes_add(struct processes *processes, const struct event *event,
					   const char *host)
{
	struct report_process *process;

	if (processes->ended.count > MAX_ENDED)
		retire_oldest(processes, &processes->ended, 0);
	if (processes->live.count > MAX_LIVE)
		retire_oldest(processes, &processes->live, event_time(event));
	process = find_or_add(processes, event, host);
	identify(process, event);
	process->uses_mpi |= starts_with(event->type, "mpi.");

	if (event_is(event, "mpi.error")) {
		add_error(processes, process, event);
	} else if (event_is(event, "mpi.abort")) {
		outcome_add_incident(&process->outcome, INCIDENT_FAULT, event, host);
	} else if (event_is(event, "mpi.init") || event_is(event, "mpi.finalize")) {
		*(event_is(event, "mpi.init") ? &process->initialized : &process->finalized) = true;
		process->size = (int)value_int(&event->fields, "size", process->size);
	} else if (event_is(event, "process.exit") && !process->ended) {
		add_exit(processes, process, event);
	}
	return process;
}

void processes_flush(struct processes *processes, uint64_t time)
{
	struct process_queue *queues[] = { &processes->ended, &processes->live };
	struct report_process *process, *next;

	/* First, while their parents are still here. */
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		DL_FOREACH_SAFE(queues[i]->head, process, next)
			if (is_forked_helper(processes, process))
				discard(processes, queues[i], process);
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		while (queues[i]->head)
			retire_oldest(processes, queues[i], time);
	table_clear(&processes->storms);
}
