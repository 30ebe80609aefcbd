// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/processes.h"

#include <utlist.h>

#include "analysis/jobs.h"
#include "analysis/kin.h"
#include "analysis/storm.h"
#include "event/meaning.h"
#include "event/wording.h"

/* An ended process is kept a while, as an event of one of its threads can follow its exit. */
#define MAX_ENDED 1024
#define MAX_LIVE 32768
#define MAX_LABEL 256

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

void job_labels_free(struct job_labels *labels)
{
	free(labels->scheduler_job);
	free(labels->parent_job);
	free(labels->user);
	free(labels->command);
	free(labels->cwd);
}

/* A child's failure matters if the rank then gives up, and is otherwise only a warning. */
static void hand_to_rank(struct report_process *helper, struct report_process *rank)
{
	struct incident *ending = helper->ending;
	struct buf action = {};

	if (ending && ending->guilt > GUILT_EXIT && !incident_is(ending, "killed")) {
		buf_printf(&action, "had a process, %s (pid %ld), that %s", helper->comm,
			   helper->id.pid, buf_string(&ending->action));
		buf_free(&ending->action);
		ending->action = action;
		evidence_add_precursor(&rank->evidence, incident_take(&helper->ending));
	}
	/* A stall is told as an event of any one process. */
	rank->stalls.begun += helper->stalls.begun;
	rank->stalls.overcome += helper->stalls.overcome;
	rank->stalls.overcome_at = MAX(rank->stalls.overcome_at, helper->stalls.overcome_at);
	rank->stalls.latest = rank->stalls.latest ?: incident_take(&helper->stalls.latest);
}

/* A process that has not ended counts as alive until @now. */
static void retire(struct processes *processes, struct process_queue *queue,
		   struct report_process *process, uint64_t now)
{
	struct report_process *rank;

	if (process->life.initialized || process->life.seen_from_start)
		process->born = process->first;
	if (!process->ended)
		process->last = MAX(process->last, now);
	process->ending = evidence_judge(&process->evidence, &process->life, process->ended);
	rank = kin_rank_behind(process);
	if (rank)
		hand_to_rank(process, rank);
	else
		jobs_add(processes->jobs, process);

	unindex(processes, process);
	dequeue(queue, process);
	kin_forget(processes, process);
	evidence_free(&process->evidence);
	incident_free(process->ending);
	incident_free(process->stalls.latest);
	job_labels_free(&process->labels);
	snapshot_free(&process->snapshot);
	free(process->job);
	free(process);
}

static bool is_another_process(const struct report_process *process, const struct event *event)
{
	/* The last count of a storm may be collected after the exit. */
	if (process->ended && !event_is_storm_count(event) && event_time(event) > process->last)
		return true;
	if (value_get(&event->fields, "foreign_launcher"))
		return process->life.initialized;
	if (event->rank != RANK_UNKNOWN && process->rank != RANK_UNKNOWN &&
	    event->rank != process->rank)
		return true;
	if (event->job && process->job && strncmp(event->job, process->job, MAX_LABEL) != 0)
		return true;
	return process->life.initialized && event_is(event, "mpi.init");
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
	process->evidence.host = host;
	process->evidence.quota = &processes->jobs->incident_quota;
	process->evidence.sites.table.quota = &processes->jobs->site_quota;
	HASH_ADD(hh, processes->index, id, sizeof(id), process);
	enqueue(&processes->live, process);
	return process;
}

static void set_label(char **label, const char *text)
{
	if (text && *text && !*label)
		*label = xformat("%.*s", MAX_LABEL, text);
}

static void identify(struct report_process *process, const struct event *event)
{
	if (event->rank != RANK_UNKNOWN)
		process->rank = event->rank;
	set_label(&process->job, event->job);
	set_label(&process->labels.scheduler_job, event->scheduler_job);
	/* Other threads may have names of their own. */
	if (event->comm && (!*process->comm || event->tid == event->pid))
		snprintf(process->comm, sizeof(process->comm), "%s", event->comm);
	process->first = MIN(process->first, event_time(event));
	if (!process->ended)
		process->last = MAX(process->last, event_time(event));
}

static int size_in(const struct value *fields, int fallback)
{
	int64_t size = value_int(fields, "size", 0);

	return size > 0 && size <= MAX_JOB_SIZE ? (int)size : fallback;
}

static void add_start(struct processes *processes, struct report_process *process,
		      const struct event *start)
{
	struct buf command = {};

	if (process->has_start)
		return;
	process->has_start = true;
	process->life.seen_from_start = !value_bool(&start->fields, "existing");
	if (!process->life.seen_from_start)
		process->born = 0;
	process->is_spawned = value_bool(&start->fields, "spawned");
	process->size = size_in(&start->fields, process->size);
	value_for_each(word, value_get(&start->fields, "command"))
		if (word->kind == VALUE_STRING)
			buf_printf(&command, "%s%s", command.size ? " " : "", word->string);
	set_label(&process->labels.command, buf_string(&command));
	set_label(&process->labels.parent_job, event_text(start, "parent_job"));
	set_label(&process->labels.user, event_text(start, "user"));
	set_label(&process->labels.cwd, event_text(start, "cwd"));
	buf_free(&command);
	kin_add_start(processes, process, start);
}

static void add_error(struct processes *processes, struct report_process *process,
		      const struct event *error)
{
	struct buf caller = {};

	processes->storms.quota = &processes->storm_quota;
	buf_puts(&caller, event_text(error, "caller") ?: "");
	storm_attribute(&processes->storms, process->serial, error, &caller);
	evidence_add_error(&process->evidence, error, caller.size ? buf_string(&caller) : NULL);
	buf_free(&caller);
}

static void add_mpi_event(struct processes *processes, struct report_process *process,
			  const struct event *event)
{
	process->life.uses_mpi = true;
	if (event_is(event, "mpi.error")) {
		add_error(processes, process, event);
	} else if (event_is(event, "mpi.init")) {
		process->life.initialized = true;
		process->mpi_tid = event->tid;
		process->size = size_in(&event->fields, process->size);
		process->foreign_size = size_in(value_get(&event->fields, "foreign_launcher"), 0);
	} else if (event_is(event, "mpi.finalize")) {
		process->life.finalized = true;
		process->size = process->size ?: size_in(&event->fields, 0);
	} else if (event_has_failed(event)) {
		evidence_add(&process->evidence, event);
	}
}

static void add_stall(struct processes *processes, struct report_process *process,
		      const struct event *event)
{
	struct stalls *stalls = &process->stalls;

	if (event_is(event, "job.stall")) {
		stalls->begun++;
		incident_free(stalls->latest);
		stalls->latest = incident_new(event, process->id.host, process->evidence.quota);
		wording_put_fields(&stalls->latest->action, &event->fields, "{ for |stalled_ns|}");
	} else if (!strcmp(event_text(event, "cause") ?: "", "progress")) {
		stalls->overcome++;
		processes->last_progress = stalls->overcome_at = event_time(event);
	}
}

static void add_exit(struct processes *processes, struct report_process *process,
		     const struct event *event)
{
	if (process->ended)
		return;
	dequeue(&processes->live, process);
	enqueue(&processes->ended, process);
	process->ended = true;
	evidence_add_exit(&process->evidence, event, &process->life);
}

static void apply(struct processes *processes, struct report_process *process,
		  const struct event *event)
{
	if (starts_with(event->type, "mpi.")) {
		add_mpi_event(processes, process, event);
	} else if (event_is(event, "process.start")) {
		add_start(processes, process, event);
	} else if (event_is(event, "process.exit")) {
		add_exit(processes, process, event);
	} else if (event_is(event, "process.stack")) {
		snapshot_add(&process->snapshot, &processes->jobs->stacks, event, process->mpi_tid,
			     processes->last_progress);
		process->life.uses_mpi |= is_mpi_function(event_text(event, "function"));
	} else if (starts_with(event->type, "job.")) {
		add_stall(processes, process, event);
	} else if (event_level(event) != LEVEL_ROUTINE) {
		evidence_add(&process->evidence, event);
	}
}

const struct report_process *processes_add(struct processes *processes, const struct event *event,
					   const char *host)
{
	struct report_process *process;
	bool used_mpi;

	if (processes->ended.count > MAX_ENDED)
		retire(processes, &processes->ended, processes->ended.head, 0);
	if (processes->live.count > MAX_LIVE)
		retire(processes, &processes->live, processes->live.head, event_time(event));
	process = find_or_add(processes, event, host);
	used_mpi = process->life.uses_mpi;
	identify(process, event);
	apply(processes, process, event);
	process->life.uses_runtime |= process->life.uses_mpi || !event_is_of_core(event);
	if (process->rank != RANK_UNKNOWN && (!process->seat || process->life.uses_mpi > used_mpi))
		kin_take_seat(processes, process);
	return process;
}

void processes_flush(struct processes *processes, uint64_t time)
{
	struct process_queue *queues[] = { &processes->ended, &processes->live };
	struct report_process *process, *next;

	/* First, while their ranks are still here. */
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		DL_FOREACH_SAFE(queues[i]->head, process, next)
			if (kin_rank_behind(process))
				retire(processes, queues[i], process, time);
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		while (queues[i]->head)
			retire(processes, queues[i], queues[i]->head, time);
	table_clear(&processes->storms);
	processes->last_progress = 0;
}
