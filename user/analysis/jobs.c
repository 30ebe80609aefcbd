// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/jobs.h"

#include "analysis/verdict.h"
#include "event/meaning.h"

#define MAX_HEALTHY_JOBS 30000
#define MAX_JOBS 40000
/* How many jobs of its name, on either side in time, a process is compared with. */
#define NEIGHBOURS 32

struct namesakes {
	struct row row;
	VEC(struct job *) jobs; /* by start */
	struct job *recent;
};

static bool differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

/* Whether it can be one more process of a rank that the job has already. */
static bool can_share_rank(const struct job *job, const struct report_process *process)
{
	/* The collector was restarted, or took stacks twice. */
	if (!process->life.initialized && !process->life.seen_from_start &&
	    ranks_have(&job->fates[FATE_RUNNING], process->rank))
		return job->name || process->has_start;
	if (process->life.uses_mpi && ranks_have(&job->mpi_ranks, process->rank))
		return false;
	/* A rank's script runs several programs. A shell runs one job after another. */
	if (process->launch)
		return process->launch->job == job && (job->name || process->life.has_mpi_launcher);
	return job->name && !process->life.uses_mpi;
}

/*
 * A name alone does not make a job: Hydra gives none, one allocation can hold many launches, and
 * Open MPI's repeat. But a job has each rank once, and all its ranks live at the same time.
 */
static bool can_join(const struct job *job, const struct report_process *process)
{
	uint64_t slack = job->host == process->id.host ? NS_PER_S : CLOCK_SKEW_NS;
	const struct launch *launch = process->launch;

	if ((job->size && process->size && job->size != process->size) ||
	    job->is_spawned != process->is_spawned ||
	    differ(job->labels.scheduler_job, process->labels.scheduler_job) ||
	    differ(job->labels.parent_job, process->labels.parent_job))
		return false;
	if (ranks_have(&job->ranks, process->rank))
		return can_share_rank(job, process);
	if (job->name || (launch && launch->job == job))
		return true;
	if (launch && process->life.has_mpi_launcher &&
	    ranks_overlap(&job->launched, &launch->ranks))
		return false;
	return process->born <= job->last + slack && job->born <= process->last + slack;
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
	struct job *launched = process->launch ? process->launch->job : NULL;
	struct job *best = better(NULL, namesakes->recent, process);

	if (launched && launched->name == namesakes->row.key.texts[0] &&
	    can_join(launched, process))
		return launched;
	for (size_t i = place - MIN(place, NEIGHBOURS); i < end; i++)
		best = better(best, namesakes->jobs.items[i], process);
	return best;
}

static bool has_trouble(const struct report_process *process)
{
	return process->evidence.sites.errors || process->snapshot.threads.count ||
	       (process->ending && process->ending->guilt != LEFT_QUIETLY);
}

static struct job *create(struct jobs *jobs, const struct report_process *process)
{
	struct job *job = xzalloc(sizeof(*job));

	job->host = process->id.host;
	job->start = process->first;
	job->born = process->born;
	job->is_spawned = process->is_spawned;
	job->sites.table.quota = &jobs->site_quota;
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
	bool room = jobs->all.count < (has_trouble(process) ? MAX_JOBS : MAX_HEALTHY_JOBS);
	const struct key key = { .texts = { process->job } };
	struct namesakes *namesakes;
	struct job *job;

	if ((!process->job && process->rank == RANK_UNKNOWN) || process->foreign_size)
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

bool jobs_account_for(const struct event *event)
{
	return starts_with(event->type, "mpi.") || event_is_of_core(event) ||
	       (event->about->verdict && !event->about->verdict_only_if);
}

/* Of a process outside any parallel job. */
static bool matters_alone(const struct report_process *process)
{
	const struct incident *ending = process->ending;

	if (ending && ending->guilt == GUILT_FAULT &&
	    !(process->is_launcher && !incident_is(ending, "crash")))
		return true;
	/* The first release did not say whether it was a launcher, or the child of a program. */
	if (!process->has_start || process->is_launcher || process->is_child)
		return false;
	return has_trouble(process);
}

void jobs_add(struct jobs *jobs, struct report_process *process)
{
	struct launch *launch = process->launch;
	struct job *job;

	if (!process->life.uses_mpi && process->rank == RANK_UNKNOWN && !matters_alone(process))
		return;
	job = find_or_create(jobs, process);
	if (!job) {
		jobs->omitted_processes++;
		return;
	}
	if (launch && launch->job != job) {
		launch->job = job;
		ranks_add_all(&job->launched, &launch->ranks);
	}
	if (jobs->keeps_members)
		*vec_add(&job->members) = process->serial;
	job_add(job, process, &jobs->snapshot_quota);
}

static int by_start(const void *left, const void *right)
{
	const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool may_have_spawned(const struct job *parent, const struct job *child)
{
	if (child->labels.parent_job)
		return parent->name && !strcmp(parent->name, child->labels.parent_job);
	return parent->uses_mpi && !parent->is_spawned && parent->born <= child->born &&
	       child->born <= parent->last && !differ(parent->labels.user, child->labels.user) &&
	       !differ(parent->labels.scheduler_job, child->labels.scheduler_job);
}

/* Among its neighbours in time, and their parents. It has none unless exactly one fits. */
static struct job *parent_of(const struct jobs *jobs, size_t place)
{
	struct job *child = jobs->all.items[place], *found = NULL;
	size_t end = MIN(place + NEIGHBOURS, jobs->all.count);

	for (size_t i = place - MIN(place, NEIGHBOURS); i < end; i++) {
		struct job *job = jobs->all.items[i];

		job = may_have_spawned(job, child) ? job : job->parent;
		if (!job || job == child || job == found || !may_have_spawned(job, child))
			continue;
		if (found)
			return NULL;
		found = job;
	}
	return found;
}

static void settle(struct jobs *jobs)
{
	qsort(jobs->all.items, jobs->all.count, sizeof(struct job *), by_start);
	vec_for_each(job, &jobs->all)
		job_settle(*job);
	vec_for_each(job, &jobs->all) {
		(*job)->parent = (*job)->is_spawned ? parent_of(jobs, job - jobs->all.items) : NULL;
		if ((*job)->parent)
			verdict_relate((*job)->parent, *job);
	}
}

static int severity(const struct job *job)
{
	if (job->verdict.kind)
		return job->verdict.culprit ? 3 : 4;
	if (job->sites.errors || job->warning || job->foreign_size || job->snapshots.count)
		return 2;
	return job->uses_mpi && job->fates[FATE_UNFINALIZED].count;
}

static int worst_then_earliest(const void *left, const void *right)
{
	const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;

	return severity(b) - severity(a) ?: by_start(left, right);
}

void jobs_describe(struct jobs *jobs, struct value *report)
{
	struct value *list = value_add_array(report, "jobs");
	uint64_t failed = 0, given_up_on = 0;

	if (jobs->all.items) {
		settle(jobs);
		qsort(jobs->all.items, jobs->all.count, sizeof(struct job *), worst_then_earliest);
	}
	vec_for_each(job, &jobs->all) {
		failed += (*job)->verdict.kind != NULL;
		given_up_on += (*job)->errors_given_up_on;
		if (job - jobs->all.items < MAX_LISTED)
			job_describe(*job, value_add_object(list, NULL));
	}
	value_add_uint(report, "job_count", jobs->all.count);
	value_add_uint(report, "failed_job_count", failed);
	value_add_uint(report, "errors_given_up_on", given_up_on);
}

bool jobs_hit_a_limit(const struct jobs *jobs)
{
	return jobs->omitted_processes || jobs->incident_quota.refusals ||
	       jobs->site_quota.refusals || jobs->snapshot_quota.refusals ||
	       jobs->stacks.node_quota.refusals || jobs->stacks.text_quota.refusals;
}

void jobs_free(struct jobs *jobs)
{
	vec_for_each(job, &jobs->all)
		job_free(*job);
	free(jobs->all.items);
	table_for_each(struct namesakes, namesakes, &jobs->names)
		free(namesakes->jobs.items);
	table_clear(&jobs->names);
	stack_store_free(&jobs->stacks);
}
