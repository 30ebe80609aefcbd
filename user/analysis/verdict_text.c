// SPDX-License-Identifier: BSD-2-Clause
/* A verdict in one sentence, and what stands beside it. */
#include <ctype.h>

#include "analysis/headline.h"
#include "analysis/verdict.h"
#include "analysis/waiting.h"
#include "event/parse.h"

static void put_subject(struct buf *out, const struct job *job, const struct cause *cause)
{
	if (cause->ranks.count)
		ranks_put(out, &cause->ranks);
	else
		buf_printf(out, "process %d (%s)", cause->first->pid, job->comm);
}

static void put_action(struct buf *out, const struct incident *incident)
{
	buf_put(out, incident->action.data, incident->action.size);
}

static const char *caller_of(const struct cause *cause)
{
	return cause->has_one_caller ? cause->first->caller : NULL;
}

static void put_cause(struct buf *out, const struct job *job, const struct cause *cause)
{
	put_subject(out, job, cause);
	buf_putc(out, ' ');
	put_action(out, cause->first);
	if (cause->first->flags & PLACE_UNSAID)
		headline_put_place(out, caller_of(cause));
	if (cause->first->guilt == GUILT_UNEXPLAINED_KILL)
		buf_puts(out, ", whose sender was not recorded");
	if (!strcmp(cause_kind(job, cause), "never_started"))
		buf_puts(out, job->uses_mpi || cause->first->flags & MEANT_FOR_MPI ?
				      ", before reaching MPI_Init" :
				      ", before loading any traced runtime");
}

static void put_missing_ranks(struct buf *out, const struct job *job)
{
	__auto_ranks missing = {};

	if (!job_lacks_ranks(job))
		return;
	ranks_add_absent(&missing, &job->ranks, job->size);
	buf_puts(out, "; nothing was recorded of ");
	ranks_put(out, &missing);
	buf_puts(out, ", so add the recordings of the other nodes");
}

static void put_waiting(struct buf *out, const struct job *job, const char *before,
			struct ranks *suspects)
{
	size_t start = out->size;

	buf_puts(out, before);
	waiting_explain(job, out, suspects);
	if (out->size == start + strlen(before))
		out->size = start;
}

static void put_hang(struct buf *out, const struct job *job, struct ranks *suspects)
{
	buf_puts(out, "the job made no progress");
	put_action(out, job->stalls.latest);
	put_waiting(out, job, ": ", suspects);
	put_missing_ranks(out, job);
}

static void put_termination(struct buf *out, const struct job *job)
{
	const struct cause *outside = job_victims(job, VICTIM_OF_OUTSIDE);
	const struct cause *signalled = outside ?: job_victims(job, VICTIM_OF_LAUNCHER);

	if (job->verdict.culprit) {
		buf_printf(out, "the job was ended along with the job that %s, where ",
			   job->parent == job->verdict.culprit ? "spawned it" : "it spawned");
		put_cause(out, job->verdict.culprit, job->verdict.culprit->verdict.cause);
		return;
	}
	if (signalled) {
		buf_puts(out, outside ? "the job was ended from outside, by " :
					"the job was ended with no rank at fault, by ");
		put_action(out, signalled->first);
	} else {
		buf_puts(out, "the job was ended from outside: ");
		put_subject(out, job, job->causes.items);
		buf_putc(out, ' ');
		put_action(out, job->causes.items->first);
	}
	put_waiting(out, job, "; at that moment, ", NULL);
}

static void put_watchdog(struct buf *out, const struct job *job, const struct cause *cause,
			 struct ranks *suspects)
{
	put_cause(out, job, cause);
	buf_puts(out, ", as a watchdog does when another rank is stuck");
	if (2 * cause->processes < job->processes || cause->processes == job->processes ||
	    job_lacks_ranks(job))
		return;
	ranks_add_all(suspects, &job->ranks);
	ranks_remove_all(suspects, &cause->ranks);
	buf_puts(out, "; look at ");
	ranks_put(out, suspects);
	buf_puts(out, ", which did not");
}

static const struct cause *first_trouble(const struct job *job)
{
	const struct cause *first = job->causes.items;

	return first + (first->first->guilt == LEFT_QUIETLY);
}

static void put_doubt(struct buf *out, const struct job *job, struct ranks *suspects)
{
	const struct cause *likeliest = job_likeliest_cause(job);
	const struct cause *cause = likeliest ?: job_victims(job, VICTIM_OF_PEER);

	cause = cause ?: first_trouble(job);
	buf_puts(out, "the evidence does not decide: ");
	if (likeliest && cause_lacks_exception(job, cause)) {
		put_subject(out, job, cause);
		buf_putc(out, ' ');
		put_action(out, cause->first);
		buf_puts(
			out,
			", which may only follow from waiting for another; the job maps no traced runtime, so see its output for the exception");
		return;
	}
	if (likeliest && cause_looks_like_watchdog(job, cause)) {
		put_watchdog(out, job, cause, suspects);
	} else if (cause->first->guilt == VICTIM_OF_LAUNCHER) {
		put_subject(out, job, cause);
		buf_puts(out, " only got ");
		put_action(out, cause->first);
	} else if (cause->first->guilt == VICTIM_OF_PEER) {
		put_subject(out, job, cause);
		buf_puts(out, " only lost a peer, and then ");
		put_action(out, cause->first);
	} else {
		put_cause(out, job, cause);
		buf_puts(out, ", which may only follow from another failure");
	}
	put_missing_ranks(out, job);
	if (job_lacks_ranks(job))
		return;
	if (!likeliest)
		buf_puts(out, "; no rank's own failure was recorded, so see the launcher's output");
	else if (!cause_looks_like_watchdog(job, cause))
		buf_puts(out, "; the hosts' clocks cannot tell which came first");
}

static void add_summary(struct value *to, struct buf *text)
{
	buf_putc(text, '.');
	*text->data = (char)toupper((unsigned char)*text->data);
	value_add_string(to, "summary", buf_string(text));
	buf_free(text);
}

void verdict_add_sentence(struct value *to, const struct job *job, const struct incident *incident)
{
	struct cause alone = { .first = (struct incident *)incident };
	struct buf text = {};

	ranks_add(&alone.ranks, incident->rank);
	put_subject(&text, job, &alone);
	buf_putc(&text, ' ');
	put_action(&text, incident);
	add_summary(to, &text);
	free(alone.ranks.items);
}

/* A program that gives up in good order does so on all ranks, and the launcher cuts that short. */
static void put_fellow_leavers(struct buf *out, const struct job *job, const struct cause *cause)
{
	const struct cause *killed = job_victims(job, VICTIM_OF_LAUNCHER);

	if (!incident_is(cause->first, "exit") ||
	    !ranks_have(&job->finalized, cause->first->rank) || !killed ||
	    ranks_count(&job->finalized) < ranks_count(&job->ranks))
		return;
	buf_puts(out, "; ");
	ranks_put(out, &killed->ranks);
	buf_puts(out, " had called MPI_Finalize too, and may have been about to do the same");
}

static void describe_cause(const struct job *job, const struct cause *cause, struct value *to)
{
	struct buf text = {};

	value_add_string(to, "kind", cause_kind(job, cause));
	value_add_ranks(to, "ranks", &cause->ranks);
	value_add_string(to, "caller", caller_of(cause));
	put_cause(&text, job, cause);
	put_fellow_leavers(&text, job, cause);
	if (job->foreign_size)
		buf_printf(&text,
			   "; the launcher is of another MPI than the program, so each of its %d "
			   "processes is rank 0 of 1",
			   job->foreign_size);
	add_summary(to, &text);
}

/* The place of the suspects, if they share one. */
static const char *caller_of_suspects(const struct job *job, const struct ranks *suspects)
{
	const char *caller = NULL;

	vec_for_each(snapshot, &job->snapshots) {
		if (suspects->count && !ranks_have(suspects, snapshot->rank))
			continue;
		if (!snapshot->place.caller || (caller && caller != snapshot->place.caller))
			return NULL;
		caller = snapshot->place.caller;
	}
	return caller;
}

static void describe_blameless(const struct job *job, struct value *to)
{
	bool is_hang = !strcmp(job->verdict.kind, "hang");
	__auto_ranks suspects = {};
	struct buf text = {};

	if (is_hang)
		put_hang(&text, job, &suspects);
	else if (!strcmp(job->verdict.kind, "terminated"))
		put_termination(&text, job);
	else
		put_doubt(&text, job, &suspects);
	value_add_string(to, "kind", job->verdict.kind);
	value_add_ranks(to, "suspects", &suspects);
	if (is_hang || suspects.count)
		value_add_string(to, "caller", caller_of_suspects(job, &suspects));
	add_summary(to, &text);
}

void verdict_describe(const struct job *job, struct value *entry)
{
	const struct cause *blamed = job->verdict.cause;
	struct value *others = NULL;

	if (!blamed) {
		if (job->verdict.kind)
			describe_blameless(job, value_add_object(entry, "verdict"));
		return;
	}
	describe_cause(job, blamed, value_add_object(entry, "verdict"));
	value_add_json(entry, "first_failure", blamed->first->json);
	vec_for_each(cause, &job->causes) {
		enum guilt guilt = cause->first->guilt;

		if ((guilt == GUILT_UNEXPLAINED_KILL || guilt == VICTIM_OF_UNKNOWN) &&
		    cause < blamed && !value_get(entry, "earlier_exit"))
			value_add_json(entry, "earlier_exit", cause->first->json);
		if (cause == blamed || guilt <= GUILT_DOUBTFUL || !job_may_blame(job, cause))
			continue;
		others = others ?: value_add_array(entry, "other_causes");
		describe_cause(job, cause, value_add_object(others, NULL));
	}
}
