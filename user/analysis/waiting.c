// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/waiting.h"

#include "analysis/groups.h"
#include "analysis/verdict.h"

#define CYCLE_SHOWN 6
#define CALLS_SHOWN 3

enum stance {
	OUTSIDE, /* of MPI, or stopped within it */
	EXCHANGING, /* with one peer, known or not */
	COLLECTIVE,
	DONE, /* in or past MPI_Finalize, or gone */
	STANCES,
};

struct scene {
	const struct job *job;
	struct ranks ranks[STANCES];
	struct ranks awaited; /* by those that are exchanging */
	bool knows_all_peers, sees_all_ranks;
	struct buf *out;
	struct ranks suspects;
};

static bool is_exchange(const char *function)
{
	static const char *const parts[] = { "send", "recv", "probe", "wait", "test" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strcasestr(function, parts[i]))
			return true;
	return false;
}

static enum stance stance_of(const struct job *job, const struct snapshot *snapshot)
{
	const struct whereabouts *place = &snapshot->place;

	if (ranks_have(&job->finalized, snapshot->rank) ||
	    strcasestr(place->function ?: "", "_finalize"))
		return DONE;
	if (!is_mpi_function(place->function) || !strcmp(place->state ?: "", "stopped"))
		return OUTSIDE;
	return is_exchange(place->function) ? EXCHANGING : COLLECTIVE;
}

static void survey(struct scene *scene)
{
	const struct job *job = scene->job;
	const struct cause *left = job_victims(job, LEFT_QUIETLY);
	size_t seen = 0;

	scene->knows_all_peers = true;
	ranks_add_all(&scene->ranks[DONE], &job->finalized);
	if (left && job->uses_mpi)
		ranks_add_all(&scene->ranks[DONE], &left->ranks);
	vec_for_each(snapshot, &job->snapshots) {
		enum stance stance = stance_of(job, snapshot);

		if (snapshot->place.missing && !snapshot->place.function && stance != DONE)
			continue;
		ranks_remove(&scene->ranks[DONE], snapshot->rank);
		ranks_add(&scene->ranks[stance], snapshot->rank);
		if (stance == EXCHANGING) {
			ranks_add(&scene->awaited, snapshot->place.peer);
			ranks_add_all(&scene->awaited, &snapshot->peers);
			scene->knows_all_peers &=
				snapshot->place.peer != RANK_UNKNOWN || snapshot->peers.count;
		}
	}
	for (int stance = 0; stance < STANCES; stance++)
		seen += ranks_count(&scene->ranks[stance]);
	scene->sees_all_ranks = seen >= MAX((size_t)job->size, ranks_count(&job->ranks));
}

static int compare_rank(const void *rank, const void *snapshot)
{
	int a = *(const int *)rank, b = ((const struct snapshot *)snapshot)->rank;

	return (a > b) - (a < b);
}

/* The rank that it waits for, if that one waits for a single rank in turn. */
static const struct snapshot *next_in_chain(const struct scene *scene, const struct snapshot *from)
{
	const struct job *job = scene->job;

	if (!ranks_have(&scene->ranks[EXCHANGING], from->rank) ||
	    !ranks_have(&scene->ranks[EXCHANGING], from->place.peer))
		return NULL;
	return bsearch(&from->place.peer, job->snapshots.items, job->snapshots.count, sizeof(*from),
		       compare_rank);
}

/* "rank 2 is in MPI_Recv at halo.c:88", with what the ranks have in common. */
static void put_ranks_at(struct scene *scene, const struct ranks *ranks, const char *otherwise)
{
	struct whereabouts common = NOWHERE;
	bool is_first = true;

	vec_for_each(snapshot, &scene->job->snapshots) {
		if (!ranks_have(ranks, snapshot->rank))
			continue;
		if (is_first)
			common = snapshot->place;
		whereabouts_intersect(&common, &snapshot->place);
		is_first = false;
	}
	ranks_put(scene->out, ranks);
	buf_puts(scene->out, ranks_count(ranks) == 1 ? " is " : " are ");
	if (common.function || !otherwise)
		whereabouts_put(scene->out, &common);
	else
		buf_puts(scene->out, otherwise);
}

static void put_waiters(struct scene *scene, const struct ranks *ranks)
{
	__auto_ranks waiters = {};

	ranks_add_all(&waiters, &scene->ranks[EXCHANGING]);
	ranks_add_all(&waiters, &scene->ranks[COLLECTIVE]);
	ranks_remove_all(&waiters, ranks);
	if (waiters.count) {
		buf_puts(scene->out, ", while ");
		put_ranks_at(scene, &waiters, "waiting in MPI");
	}
}

static void put_cycle(struct scene *scene, const struct snapshot *start)
{
	const struct snapshot *at = start;
	size_t length = 0;

	buf_printf(scene->out, "rank %d", start->rank);
	do {
		at = next_in_chain(scene, at);
		if (++length <= CYCLE_SHOWN)
			buf_printf(scene->out, "%s waits for %d", length > 1 ? ", which" : "",
				   at->rank);
	} while (at != start);
	if (length > CYCLE_SHOWN)
		buf_printf(scene->out, ", and so on round a cycle of %zu ranks", length);
}

static bool explain_cycles(struct scene *scene)
{
	const struct snapshot *all = scene->job->snapshots.items, *first = NULL;
	/* For each rank, the walk that first reached it. */
	__auto_free const struct snapshot **walks =
		xzalloc((scene->job->snapshots.count + 1) * sizeof(*walks));
	size_t cycles = 0;

	vec_for_each(start, &scene->job->snapshots) {
		const struct snapshot *at = start;

		for (; at && !walks[at - all]; at = next_in_chain(scene, at))
			walks[at - all] = start;
		if (!at || walks[at - all] != start)
			continue;
		first = first ?: at;
		cycles++;
		for (; !ranks_have(&scene->suspects, at->rank); at = next_in_chain(scene, at))
			ranks_add(&scene->suspects, at->rank);
	}
	if (!first)
		return false;
	put_cycle(scene, first);
	if (cycles > 1)
		buf_printf(scene->out, " (one of %zu such cycles)", cycles);
	buf_puts(scene->out, "; ");
	put_ranks_at(scene, &scene->suspects, "waiting in MPI");
	return true;
}

/* A collective waits for all ranks, and an exchange only for its peer. */
static void suspect_awaited(struct scene *scene, const struct ranks *candidates)
{
	__auto_ranks spared = {};

	ranks_add_all(&scene->suspects, candidates);
	if (!ranks_overlap(candidates, &scene->awaited) &&
	    (scene->ranks[COLLECTIVE].count || !scene->knows_all_peers))
		return;
	ranks_add_all(&spared, candidates);
	ranks_remove_all(&spared, &scene->awaited);
	ranks_remove_all(&scene->suspects, &spared);
}

static bool explain_outsiders(struct scene *scene)
{
	const struct ranks *outside = &scene->ranks[OUTSIDE];
	bool has_waiters = scene->ranks[EXCHANGING].count || scene->ranks[COLLECTIVE].count;

	if (!outside->count || (!has_waiters && !scene->ranks[DONE].count))
		return false;
	if (has_waiters)
		suspect_awaited(scene, outside);
	else
		ranks_add_all(&scene->suspects, outside);
	if (!scene->suspects.count)
		return false;
	put_ranks_at(scene, &scene->suspects, NULL);
	put_waiters(scene, &scene->suspects);
	buf_puts(scene->out, has_waiters ? "" : ", while the others have finalized");
	return true;
}

static bool explain_leavers(struct scene *scene)
{
	const struct cause *left = job_victims(scene->job, LEFT_QUIETLY);
	const struct ranks *done = &scene->ranks[DONE];

	if (!done->count || (!scene->ranks[EXCHANGING].count && !scene->ranks[COLLECTIVE].count))
		return false;
	suspect_awaited(scene, done);
	if (!scene->suspects.count)
		return false;
	ranks_put(scene->out, &scene->suspects);
	buf_printf(scene->out, " %s %s", ranks_count(&scene->suspects) == 1 ? "has" : "have",
		   left && ranks_overlap(&scene->suspects, &left->ranks) ? "left" :
									   "called MPI_Finalize");
	put_waiters(scene, done);
	/* Without a peer, any of them may be the one that owes a message. */
	if (ranks_count(done) > 1 && !scene->ranks[COLLECTIVE].count &&
	    !ranks_overlap(done, &scene->awaited))
		scene->suspects.count = 0;
	return true;
}

/* The collective waits for those that exchange, and these for the ends of their chains. */
static bool explain_stragglers(struct scene *scene)
{
	if (!scene->ranks[EXCHANGING].count || !scene->ranks[COLLECTIVE].count)
		return false;
	vec_for_each(snapshot, &scene->job->snapshots)
		if (ranks_have(&scene->ranks[EXCHANGING], snapshot->rank) &&
		    !next_in_chain(scene, snapshot))
			ranks_add(&scene->suspects, snapshot->rank);
	put_ranks_at(scene, &scene->suspects, "waiting for messages");
	put_waiters(scene, &scene->suspects);
	if (!scene->sees_all_ranks)
		scene->suspects.count = 0;
	return true;
}

struct call {
	struct row row;
	struct ranks ranks;
};

/* One collective may be called from several places, so only the functions have to agree. */
static bool explain_mismatch(struct scene *scene)
{
	struct quota quota = {};
	struct table calls = { .quota = &quota };
	const struct call *most, *second;

	vec_for_each(snapshot, &scene->job->snapshots) {
		const struct key key = { .texts = { snapshot->place.function } };
		struct call *call = ranks_have(&scene->ranks[COLLECTIVE], snapshot->rank) ?
					    table_get(&calls, &key, sizeof(*call)) :
					    NULL;

		if (call) {
			call->row.count++;
			ranks_add(&call->ranks, snapshot->rank);
		}
	}
	table_sort(&calls, NULL);
	most = (const struct call *)calls.rows;
	second = most ? most->row.hh.next : NULL;
	if (second && scene->sees_all_ranks) {
		ranks_add_all(&scene->suspects, &scene->ranks[COLLECTIVE]);
		if (most->row.count > second->row.count)
			ranks_remove_all(&scene->suspects, &most->ranks);
	}
	table_for_each(struct call, call, &calls) {
		if (second && call->row.place < CALLS_SHOWN) {
			buf_puts(scene->out, call->row.place ?
						     ", but " :
						     "the ranks are in different collectives: ");
			put_ranks_at(scene, &call->ranks, NULL);
		}
		free(call->ranks.items);
	}
	table_clear(&calls);
	return second;
}

static void explain_rest(struct scene *scene)
{
	const struct job *job = scene->job;
	__auto_ranks waiters = {};

	ranks_add_all(&waiters, &scene->ranks[EXCHANGING]);
	ranks_add_all(&waiters, &scene->ranks[COLLECTIVE]);
	if (waiters.count) {
		put_ranks_at(scene, &waiters, "waiting in MPI");
	} else if (scene->ranks[OUTSIDE].count) {
		put_ranks_at(scene, &scene->ranks[OUTSIDE], NULL);
	} else if (job->snapshots.count && !job->ranks.count) {
		buf_puts(scene->out, "the process is ");
		whereabouts_put(scene->out, &job->snapshots.items->place);
	}
}

void waiting_explain(const struct job *job, struct buf *out, struct ranks *suspects)
{
	struct scene scene = { .job = job, .out = out };

	survey(&scene);
	if (!explain_cycles(&scene) && !explain_outsiders(&scene) && !explain_leavers(&scene) &&
	    !explain_stragglers(&scene) && !explain_mismatch(&scene))
		explain_rest(&scene);
	if (suspects)
		ranks_add_all(suspects, &scene.suspects);
	for (int stance = 0; stance < STANCES; stance++)
		free(scene.ranks[stance].items);
	free(scene.awaited.items);
	free(scene.suspects.items);
}
