// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/jobs.h"

#define MAX_HEALTHY_JOBS 30000
#define MAX_JOBS 40000
/* How many jobs of its name, on either side in time, a process is compared with. */
#define NEIGHBOURS 32

enum fate {
	FATE_FAULT,
	FATE_KILLED,
	FATE_BAD_STATUS,
	FATE_UNFINALIZED,
	FATE_RUNNING,
	FATES,
};

static const char *const fate_keys[FATES] = {
	"also_failed",	    "killed_afterwards", "exited_with_error",
	"without_finalize", "still_running",
};

struct job {
	const char *name, *host; /* the host of the process added last */
	char comm[16];
	int size;
	bool uses_mpi, several_hosts;
	uint64_t start; /* of the process added first; the place among its namesakes */
	uint64_t born, last, processes;
	struct ranks ranks, fates[FATES];
	struct outcome outcome;
};

struct namesakes {
	struct row row;
	VEC(struct job *) jobs; /* by start */
	struct job *recent;
};

/*
 * A name alone does not make a job: Hydra gives none, one allocation can hold many launches, and
 * Open MPI's repeat. But a job has each rank once, and all its ranks live at the same time.
 */
static bool can_join(const struct job *job, const struct report_process *process)
{
	uint64_t slack = job->host == process->id.host ? NS_PER_S : CLOCK_SKEW_NS;

	if (job->size && process->size && job->size != process->size)
		return false;
	if (job->name && ranks_have(&job->ranks, process->rank))
		return !process->uses_mpi || (!process->initialized &&
					      ranks_have(&job->fates[FATE_RUNNING], process->rank));
	if (job->name)
		return true;
	return !ranks_have(&job->ranks, process->rank) && process->born <= job->last + slack &&
	       job->born <= process->last + slack;
}

/* Of two jobs that it could join, a process takes that of its own program, then the nearer. */
static uint64_t distance(const struct job *job, const struct report_process *process)
{
	uint64_t apart = MAX(job->start, process->first) - MIN(job->start, process->first);

	return apart + (strcmp(job->comm, process->comm) != 0 ? CLOCK_SKEW_NS : 0);
}

static struct job *better(struct job *best, struct job *job, const struct report_process *process)
{
	if (!job || !can_join(job, process))
		return best;
	return !best || distance(job, process) < distance(best, process) ? job : best;
}

static size_t place_of(const struct namesakes *namesakes, uint64_t start)
{
	size_t low = 0, high = namesakes->jobs.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (namesakes->jobs.items[middle]->start <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct job *find(const struct namesakes *namesakes, const struct report_process *process)
{
	size_t place = place_of(namesakes, process->first);
	size_t end = MIN(place + NEIGHBOURS, namesakes->jobs.count);
	struct job *best = better(NULL, namesakes->recent, process);

	for (size_t i = place - MIN(place, NEIGHBOURS); i < end; i++)
		best = better(best, namesakes->jobs.items[i], process);
	return best;
}

static bool has_trouble(const struct outcome *outcome)
{
	return outcome->errors || outcome_first_failure(outcome);
}

static struct job *create(struct jobs *jobs, const struct report_process *process)
{
	struct job *job = xzalloc(sizeof(*job));

	job->host = process->id.host;
	job->start = process->first;
	job->born = process->born;
	memcpy(job->comm, process->comm, sizeof(job->comm));
	outcome_init(&job->outcome, process->outcome.quotas);
	*vec_add(&jobs->all) = job;
	return job;
}

static void file_under(struct namesakes *namesakes, struct job *job)
{
	size_t place = place_of(namesakes, job->start);
	struct job **slot = vec_add(&namesakes->jobs);

	for (; slot > namesakes->jobs.items + place; slot--)
		*slot = slot[-1];
	*slot = job;
	job->name = namesakes->row.key.texts[0];
}

/* Returns NULL past the limits, which leave room for jobs in trouble. */
static struct job *find_or_create(struct jobs *jobs, const struct report_process *process)
{
	bool room =
		jobs->all.count < (has_trouble(&process->outcome) ? MAX_JOBS : MAX_HEALTHY_JOBS);
	const struct key key = { .texts = { process->job } };
	struct namesakes *namesakes;
	struct job *job;

	if (!process->job && process->rank == RANK_UNKNOWN)
		return room ? create(jobs, process) : NULL;
	jobs->names.quota = &jobs->name_quota;
	namesakes = room ? table_get(&jobs->names, &key, sizeof(*namesakes)) :
			   table_find(&jobs->names, &key);
	if (!namesakes)
		return NULL;
	job = find(namesakes, process);
	if (!job && room) {
		job = create(jobs, process);
		file_under(namesakes, job);
	}
	namesakes->recent = job;
	return job;
}

static void record_fate(struct job *job, const struct report_process *process)
{
	int rank = process->rank;

	ranks_add(&job->ranks, rank);
	ranks_remove(&job->fates[FATE_RUNNING], rank);
	if (process->outcome.first[INCIDENT_FAULT].json)
		ranks_add(&job->fates[FATE_FAULT], rank);
	else if (!process->ended)
		ranks_add(&job->fates[FATE_RUNNING], rank);
	else if (process->signal)
		ranks_add(&job->fates[FATE_KILLED], rank);
	else if (process->exit_code)
		ranks_add(&job->fates[FATE_BAD_STATUS], rank);
	if (process->ended && !process->finalized)
		ranks_add(&job->fates[FATE_UNFINALIZED], rank);
}

bool jobs_account_for(const struct event *event)
{
	return starts_with(event->type, "mpi.");
}

void jobs_add(struct jobs *jobs, struct report_process *process)
{
	struct job *job;

	/* A launcher, or a program outside any parallel job, matters only if it crashed. */
	if (!process->uses_mpi && process->rank == RANK_UNKNOWN &&
	    !process->outcome.first[INCIDENT_FAULT].json)
		return;
	job = find_or_create(jobs, process);
	if (!job) {
		jobs->omitted_processes++;
		return;
	}
	job->processes++;
	job->size = job->size ?: process->size;
	job->uses_mpi |= process->uses_mpi;
	job->several_hosts |= job->host != process->id.host;
	job->host = process->id.host;
	job->born = MIN(job->born, process->born);
	job->last = MAX(job->last, process->last);
	record_fate(job, process);
	outcome_merge(&job->outcome, &process->outcome, process->rank);
}

static void describe(struct job *job, struct value *entry)
{
	const struct incident *failure = outcome_first_failure(&job->outcome);

	value_add_string(entry, "job", job->name);
	value_add_string(entry, "comm", *job->comm ? job->comm : NULL);
	if (job->size > 0)
		value_add_int(entry, "size", job->size);
	value_add_uint(entry, "processes", job->processes);
	value_add_ranks(entry, "ranks", &job->ranks);
	value_add_bool(entry, "several_hosts", job->several_hosts);
	outcome_describe(&job->outcome, entry);
	for (int fate = 0; fate < FATES; fate++) {
		if (failure && fate < FATE_UNFINALIZED)
			ranks_remove(&job->fates[fate], failure->rank);
		if (job->uses_mpi || fate != FATE_UNFINALIZED)
			value_add_ranks(entry, fate_keys[fate], &job->fates[fate]);
	}
}

static int severity(const struct job *job)
{
	if (outcome_first_failure(&job->outcome))
		return 3;
	return job->outcome.errors ? 2 : job->uses_mpi && job->fates[FATE_UNFINALIZED].count;
}

static int worst_then_earliest(const void *left, const void *right)
{
	const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;

	return severity(b) - severity(a) ?: (a->start > b->start) - (a->start < b->start);
}

void jobs_describe(struct jobs *jobs, struct value *report)
{
	struct value *list = value_add_array(report, "jobs");
	uint64_t failed = 0;

	if (jobs->all.items)
		qsort(jobs->all.items, jobs->all.count, sizeof(struct job *), worst_then_earliest);
	vec_for_each(job, &jobs->all) {
		failed += outcome_first_failure(&(*job)->outcome) != NULL;
		if (job - jobs->all.items < MAX_LISTED)
			describe(*job, value_add_object(list, NULL));
	}
	value_add_uint(report, "job_count", jobs->all.count);
	value_add_uint(report, "failed_job_count", failed);
}

void jobs_free(struct jobs *jobs)
{
	vec_for_each(job, &jobs->all) {
		outcome_free(&(*job)->outcome);
		free((*job)->ranks.items);
		for (int fate = 0; fate < FATES; fate++)
			free((*job)->fates[fate].items);
		free(*job);
	}
	free(jobs->all.items);
	table_for_each(struct namesakes, namesakes, &jobs->names)
		free(namesakes->jobs.items);
	table_clear(&jobs->names);
}
