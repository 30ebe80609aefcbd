// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/job.h"

#include "analysis/groups.h"
#include "analysis/stack_tree.h"
#include "analysis/verdict.h"
#include "analysis/waiting.h"
#include "event/json.h"
#include "event/parse.h"

/* Past this many ways to fail in one job, only the earliest are kept. */
#define MAX_CAUSES 64
#define SNAPSHOT_BYTES (64 * MIB)

static const char *const fate_keys[FATES] = {
	"also_failed",	     "killed_afterwards", "lost_peer",
	"exited_with_error", "without_finalize",  "still_running",
};

static enum fate fate_of(const struct incident *ending)
{
	if (ending->guilt == VICTIM_OF_PEER)
		return FATE_LOST_PEER;
	if (incident_is(ending, "exit"))
		return ending->flags & STATUS_ZERO ? FATES : FATE_BAD_STATUS;
	if (incident_is(ending, "killed"))
		return ending->guilt == GUILT_FAULT ? FATE_FAULT : FATE_KILLED;
	return ending->guilt >= MIN_BLAMED ? FATE_FAULT : FATE_KILLED;
}

static void record_fate(struct job *job, const struct report_process *process)
{
	enum fate fate = process->ending ? fate_of(process->ending) :
			 process->ended	 ? FATES :
					   FATE_RUNNING;

	ranks_add(&job->ranks, process->rank);
	ranks_remove(&job->fates[FATE_RUNNING], process->rank);
	if (fate != FATES)
		ranks_add(&job->fates[fate], process->rank);
	if (process->life.uses_mpi)
		ranks_add(&job->mpi_ranks, process->rank);
	if (process->life.finalized)
		ranks_add(&job->finalized, process->rank);
	else if (process->ended)
		ranks_add(&job->fates[FATE_UNFINALIZED], process->rank);
	job->ended_well +=
		process->ended && (!process->ending || process->ending->guilt == LEFT_QUIETLY);
}

static bool is_alike(const struct incident *a, const struct incident *b)
{
	return a->guilt == b->guilt &&
	       (a->guilt < MIN_BLAMED || !strcmp(a->likeness ?: "", b->likeness ?: ""));
}

static void free_cause(struct cause *cause)
{
	incident_free(cause->first);
	free(cause->ranks.items);
	*cause = (struct cause){};
}

/* NULL if there is no room for it. */
static struct cause *cause_for(struct job *job, const struct incident *ending)
{
	struct cause *latest = NULL;

	vec_for_each(cause, &job->causes) {
		if (is_alike(cause->first, ending))
			return cause;
		if (cause->first->guilt >= MIN_BLAMED && cause->first->guilt <= ending->guilt &&
		    (!latest || incident_is_before(latest->first, cause->first)))
			latest = cause;
	}
	if (job->causes.count < MAX_CAUSES || !latest)
		return vec_add(&job->causes);
	if (latest->first->guilt == ending->guilt && !incident_is_before(ending, latest->first))
		return NULL;
	free_cause(latest);
	return latest;
}

static void add_ending(struct job *job, struct incident *ending, int rank)
{
	struct cause *cause = cause_for(job, ending);

	if (!cause) {
		incident_free(ending);
		return;
	}
	cause->has_one_caller =
		!cause->first || (cause->has_one_caller &&
				  !strcmp(cause->first->caller ?: "", ending->caller ?: ""));
	cause->processes++;
	ranks_add(&cause->ranks, rank);
	incident_keep_first(&cause->first, ending);
}

/* That of a rank that failed says more than an earlier one of another. */
static void add_warning(struct job *job, struct report_process *process)
{
	bool is_suspect = process->ending && process->ending->guilt >= MIN_BLAMED;

	if (!process->evidence.warning || is_suspect < job->is_warning_of_suspect)
		return;
	if (is_suspect > job->is_warning_of_suspect)
		incident_free(incident_take(&job->warning));
	job->is_warning_of_suspect = is_suspect;
	incident_keep_first(&job->warning, incident_take(&process->evidence.warning));
}

static void add_stalls(struct stalls *job, struct stalls *process)
{
	job->begun += process->begun;
	job->overcome += process->overcome;
	job->overcome_at = MAX(job->overcome_at, process->overcome_at);
	if (process->latest && (!job->latest || incident_is_before(job->latest, process->latest))) {
		incident_free(job->latest);
		job->latest = incident_take(&process->latest);
	}
}

static void add_snapshot(struct job *job, struct report_process *process, struct quota *quota)
{
	struct snapshot *snapshot = &process->snapshot;

	/* A process that went on to end by itself is no longer where a stall found it. */
	if (!snapshot->threads.count || (process->ended && !process->evidence.told_to_end_ns &&
					 !strcmp(snapshot->trigger ?: "", "stall")))
		return;
	if (quota->used >= SNAPSHOT_BYTES) {
		quota->refusals++;
		return;
	}
	snapshot->rank = process->rank;
	snapshot->threads.items = xresize(snapshot->threads.items, snapshot->threads.count,
					  sizeof(struct thread_stack));
	quota->used += sizeof(*snapshot) + snapshot->threads.count * sizeof(struct thread_stack);
	*vec_add(&job->snapshots) = *snapshot;
	*snapshot = (struct snapshot){};
}

void job_add(struct job *job, struct report_process *process, struct quota *snapshot_quota)
{
	if (!job->labels.command && (process->labels.command || !job->labels.scheduler_job)) {
		job_labels_free(&job->labels);
		job->labels = process->labels;
		process->labels = (struct job_labels){};
	}
	/* A wrapper's name is no name for the job. */
	if (!job->processes++ || process->life.uses_mpi > job->uses_mpi)
		memcpy(job->comm, process->comm, sizeof(job->comm));
	job->size = job->size ?: process->size;
	job->foreign_size = job->foreign_size ?: process->foreign_size;
	job->uses_mpi |= process->life.uses_mpi;
	job->several_hosts |= job->host != process->id.host;
	job->host = process->id.host;
	job->born = MIN(job->born, process->born);
	job->last = MAX(job->last, process->last);
	record_fate(job, process);
	sites_merge(&job->sites, &process->evidence.sites, process->rank);
	job->errors_given_up_on += process->evidence.gave_up_on_error;
	incident_keep_first(&job->swallowed, incident_take(&process->evidence.swallowed));
	add_warning(job, process);
	add_stalls(&job->stalls, &process->stalls);
	add_snapshot(job, process, snapshot_quota);
	if (process->ending)
		add_ending(job, incident_take(&process->ending), process->rank);
}

static int by_rank_then_latest(const void *left, const void *right)
{
	const struct snapshot *a = left, *b = right;

	return (a->rank > b->rank) - (a->rank < b->rank) ?:
							   (a->time < b->time) - (a->time > b->time);
}

static int by_time(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return incident_is_before(b->first, a->first) - incident_is_before(a->first, b->first);
}

void job_settle(struct job *job)
{
	struct snapshot *snapshots = job->snapshots.items;
	size_t kept = 0;

	if (snapshots)
		qsort(snapshots, job->snapshots.count, sizeof(*snapshots), by_rank_then_latest);
	vec_for_each(snapshot, &job->snapshots)
		if (kept && snapshots[kept - 1].rank == snapshot->rank)
			snapshot_free(snapshot);
		else
			snapshots[kept++] = *snapshot;
	job->snapshots.count = kept;
	if (job->causes.items)
		qsort(job->causes.items, job->causes.count, sizeof(struct cause), by_time);
	verdict_reach(job);
}

static void describe_origin(const struct job *job, struct value *entry)
{
	__auto_ranks missing = {};
	struct buf time = {};

	value_add_string(entry, "job", job->name);
	value_add_string(entry, "scheduler_job", job->labels.scheduler_job);
	value_add_string(entry, "comm", *job->comm ? job->comm : NULL);
	value_add_string(entry, "user", job->labels.user);
	value_add_string(entry, "command", job->labels.command);
	value_add_string(entry, "cwd", job->labels.cwd);
	json_put_time(&time, job->start);
	value_add_string(entry, "time", buf_string(&time));
	buf_free(&time);
	if (job->size > 0)
		value_add_int(entry, "size", job->size);
	value_add_uint(entry, "processes", job->processes);
	value_add_ranks(entry, "ranks", &job->ranks);
	if (job_lacks_ranks(job))
		ranks_add_absent(&missing, &job->ranks, job->size);
	value_add_ranks(entry, "missing_ranks", &missing);
	value_add_bool(entry, "several_hosts", job->several_hosts);
	if (job->is_spawned)
		value_add_bool(entry, "spawned", true);
	value_add_string(entry, "parent_job",
			 job->labels.parent_job ?:
				 job->parent	? job->parent->name :
						  NULL);
	if (job->foreign_size)
		value_add_int(entry, "foreign_launcher_size", job->foreign_size);
}

static void describe_asides(const struct job *job, struct value *entry)
{
	struct value *aside;

	if (job->swallowed)
		value_add_json(entry, "first_swallowed_error", job->swallowed->json);
	if (job->swallowed && job->swallowed->flags & ENDED_JOB)
		value_add_bool(entry, "gave_up_on_error", true);
	if (job->warning) {
		aside = value_add_object(entry, "warning");
		verdict_add_sentence(aside, job, job->warning);
		value_add_json(aside, "event", job->warning->json);
	}
}

/* The stacks of a stall that the job got over tell nothing. */
static bool has_telling_stacks(const struct job *job)
{
	vec_for_each(snapshot, &job->snapshots)
		if (job->verdict.kind || strcmp(snapshot->trigger ?: "", "stall") != 0)
			return true;
	return false;
}

static void describe_stacks(const struct job *job, struct value *entry)
{
	struct buf sentence = {};

	groups_describe(job, value_add_array(entry, "groups"));
	if (!job->verdict.cause)
		waiting_explain(job, &sentence, NULL);
	if (sentence.size)
		value_add_string(entry, "waiting", buf_string(&sentence));
	buf_free(&sentence);
	stack_tree_describe(job, value_add_array(entry, "stack_tree"));
}

void job_describe(struct job *job, struct value *entry)
{
	const struct cause *cause = job->verdict.cause;

	describe_origin(job, entry);
	verdict_describe(job, entry);
	describe_asides(job, entry);
	sites_describe(&job->sites, entry);
	for (int fate = 0; fate < FATES; fate++) {
		if (cause && fate < FATE_UNFINALIZED)
			ranks_remove(&job->fates[fate], cause->first->rank);
		if (job->uses_mpi || fate != FATE_UNFINALIZED)
			value_add_ranks(entry, fate_keys[fate], &job->fates[fate]);
	}
	if (has_telling_stacks(job))
		describe_stacks(job, entry);
}

void job_free(struct job *job)
{
	vec_for_each(cause, &job->causes)
		free_cause(cause);
	free(job->causes.items);
	free(job->members.items);
	vec_for_each(snapshot, &job->snapshots)
		snapshot_free(snapshot);
	free(job->snapshots.items);
	sites_free(&job->sites);
	incident_free(job->swallowed);
	incident_free(job->warning);
	incident_free(job->stalls.latest);
	job_labels_free(&job->labels);
	free(job->ranks.items);
	free(job->mpi_ranks.items);
	free(job->launched.items);
	free(job->finalized.items);
	for (int fate = 0; fate < FATES; fate++)
		free(job->fates[fate].items);
	free(job);
}
