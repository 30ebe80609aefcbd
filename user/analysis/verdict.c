// SPDX-License-Identifier: BSD-2-Clause
/* The rules of blame. verdict_text.c puts the result into words. */
#include "analysis/verdict.h"

/* On one host, a peer notices a death this much sooner than the dead process has gone. */
#define TEARDOWN_NS NS_PER_S
/* A launcher kills all its ranks within this time. */
#define VOLLEY_NS (500 * NS_PER_MS)

const struct cause *job_victims(const struct job *job, enum guilt guilt)
{
	vec_for_each(cause, &job->causes)
		if (cause->first->guilt == guilt)
			return cause;
	return NULL;
}

/* What the handlers of a time limit or of Ctrl-C do is no recovery. */
static bool was_ended_in_stall(const struct job *job)
{
	const struct cause *ended = job_victims(job, VICTIM_OF_OUTSIDE);
	const struct incident *stall = job->stalls.latest;

	if (!ended || !stall || ended->first->host != stall->host ||
	    ended->first->time < stall->time || ended->first->time > job->stalls.overcome_at)
		return false;
	/* Later stacks would not show the hang. */
	vec_for_each(snapshot, &job->snapshots)
		if (snapshot->time > job->stalls.overcome_at)
			return false;
	return true;
}

bool job_is_stalled(const struct job *job)
{
	return (job->stalls.begun > job->stalls.overcome || was_ended_in_stall(job)) &&
	       job->ended_well < job->processes;
}

static bool is_surely_before(const struct incident *a, const struct incident *b)
{
	/* What a death may cause comes first only if no clock and no delay can explain that. */
	if ((a->guilt == GUILT_CUT_OFF || a->guilt == GUILT_DOUBTFUL) && b->guilt > a->guilt)
		return a->host == b->host && a->time + TEARDOWN_NS < b->time;
	return a->time + (a->host == b->host ? 0 : CLOCK_SKEW_NS) < b->time;
}

/* It may be the launcher's own SIGKILL, unless it stands alone before every other end. */
static bool leads_alone(const struct job *job, const struct cause *kill)
{
	vec_for_each(cause, &job->causes) {
		const struct incident *other = cause->first;

		if (cause == kill || other->guilt == VICTIM_OF_PEER || other->guilt == LEFT_QUIETLY)
			continue;
		if (other->guilt == GUILT_UNEXPLAINED_KILL ?
			    !is_surely_before(kill->first, other) ||
				    kill->first->time + VOLLEY_NS > other->time :
			    other->guilt < MIN_BLAMED && other->time < kill->first->time)
			return false;
	}
	return true;
}

static bool is_whole_job_killed(const struct job *job, const struct cause *cause)
{
	if (!(cause->first->flags & KILLED_BY_OUTSIDER) || cause->processes < job->processes)
		return false;
	return cause->processes > 1 ||
	       (cause->first->flags & KILLED_BY_ANCESTOR && !job_lacks_ranks(job));
}

bool job_may_blame(const struct job *job, const struct cause *cause)
{
	const struct cause *stopped = job_victims(job, VICTIM_OF_OUTSIDE);
	const struct incident *first = cause->first;

	if (first->guilt < MIN_BLAMED || is_whole_job_killed(job, cause))
		return false;
	/* It was a step of the rank's script, and the rank itself has run. */
	if (first->flags & BEFORE_MPI && ranks_have(&job->mpi_ranks, first->rank))
		return false;
	if (stopped && (first->guilt <= GUILT_DOUBTFUL ? !is_surely_before(first, stopped->first) :
							 is_surely_before(stopped->first, first)))
		return false;
	/* People end a hung job by killing one of its ranks. */
	if (job_is_stalled(job) && first->flags & KILLED_BY_OUTSIDER)
		return false;
	return first->guilt != GUILT_UNEXPLAINED_KILL || leads_alone(job, cause);
}

const struct cause *job_likeliest_cause(const struct job *job)
{
	const struct cause *best = NULL;

	vec_for_each(cause, &job->causes) {
		bool is_first = job_may_blame(job, cause);

		for (const struct cause *other = job->causes.items; other < cause; other++)
			is_first = is_first && !(is_surely_before(other->first, cause->first) &&
						 job_may_blame(job, other));
		if (is_first && (!best || cause->first->guilt > best->first->guilt))
			best = cause;
	}
	return best;
}

bool cause_looks_like_watchdog(const struct job *job, const struct cause *cause)
{
	return cause->first->flags & BY_WATCHDOG ||
	       (cause->first->flags & BARE_ABORT && !job->uses_mpi &&
		2 * cause->processes > job->processes && cause->processes < job->processes &&
		job->ended_well + cause->processes < job->processes);
}

bool cause_lacks_exception(const struct job *job, const struct cause *cause)
{
	vec_for_each(other, &job->causes)
		if (!(other->first->flags & WITHOUT_RUNTIME))
			return false;
	return cause->first->flags & UNDER_TORCHRUN && incident_is(cause->first, "exit") &&
	       cause->processes < job->processes;
}

static bool is_decisive(const struct job *job, const struct cause *cause)
{
	if (cause_looks_like_watchdog(job, cause) || cause_lacks_exception(job, cause))
		return false;
	if (cause->first->guilt > GUILT_DOUBTFUL)
		return true;
	/* Of two such failures, either may have caused the other. */
	vec_for_each(other, &job->causes)
		if (other != cause && other->first->guilt == cause->first->guilt &&
		    !is_surely_before(cause->first, other->first) && job_may_blame(job, other))
			return false;
	/* A rank that we know nothing of may have died first. */
	return !job_lacks_ranks(job);
}

const char *cause_kind(const struct job *job, const struct cause *cause)
{
	const struct incident *first = cause->first;

	if (first->flags & WITHOUT_RUNTIME &&
	    (incident_is(first, "exit") || incident_is(first, "crash")))
		return "never_started";
	if (first->flags & BEFORE_MPI && incident_is(first, "exit") &&
	    (job->uses_mpi || first->flags & MEANT_FOR_MPI))
		return "never_started";
	return first->kind;
}

/* A rank that left with status 0 is to blame only where the others then got nowhere. */
static const struct cause *quiet_leaver(const struct job *job)
{
	const struct cause *left = job_victims(job, LEFT_QUIETLY);

	if (!left || !job->uses_mpi || job->finalized.count ||
	    ranks_overlap(&left->ranks, &job->mpi_ranks))
		return NULL;
	vec_for_each(cause, &job->causes)
		if (cause != left && is_surely_before(cause->first, left->first))
			return NULL;
	return job->causes.count > 1 || job_is_stalled(job) ? left : NULL;
}

static bool was_terminated(const struct job *job)
{
	const struct cause *signalled = job_victims(job, VICTIM_OF_LAUNCHER);
	const struct cause *unexplained = job_victims(job, VICTIM_OF_UNKNOWN);
	size_t ended =
		(signalled ? signalled->processes : 0) + (unexplained ? unexplained->processes : 0);

	vec_for_each(cause, &job->causes)
		if (cause->first->guilt == VICTIM_OF_OUTSIDE || is_whole_job_killed(job, cause))
			return true;
	/* With every rank accounted for, no rank's failure can have made the launcher do it. */
	return ended == job->processes && (job->size || !job->ranks.count) && !job_lacks_ranks(job);
}

static bool has_trouble(const struct job *job)
{
	vec_for_each(cause, &job->causes)
		if (cause->first->guilt != LEFT_QUIETLY &&
		    !(cause->first->flags & BEFORE_MPI &&
		      ranks_have(&job->mpi_ranks, cause->first->rank)))
			return true;
	return false;
}

void verdict_reach(struct job *job)
{
	const struct cause *cause = job_likeliest_cause(job);
	const struct cause *left = quiet_leaver(job);

	if (left && (!cause || cause->first->guilt <= GUILT_DOUBTFUL))
		job->verdict = (struct verdict){ .kind = cause_kind(job, left), .cause = left };
	else if (cause && is_decisive(job, cause))
		job->verdict = (struct verdict){ .kind = cause_kind(job, cause), .cause = cause };
	else if (job_is_stalled(job))
		job->verdict.kind = "hang";
	else if (was_terminated(job))
		job->verdict.kind = "terminated";
	else if (has_trouble(job))
		job->verdict.kind = "unknown";
}

static void take_along(const struct job *culprit, struct job *other)
{
	const struct cause *cause = culprit->verdict.cause, *own = other->verdict.cause;

	if (!cause || !other->verdict.kind || (!own && job_victims(other, VICTIM_OF_OUTSIDE)))
		return;
	if (!own ||
	    (own->first->guilt <= GUILT_DOUBTFUL && cause->first->guilt > own->first->guilt))
		other->verdict = (struct verdict){ .kind = "terminated", .culprit = culprit };
}

void verdict_relate(struct job *parent, struct job *child)
{
	take_along(child, parent);
	take_along(parent, child);
}
