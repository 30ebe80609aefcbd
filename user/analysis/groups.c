// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/groups.h"

#include "analysis/headline.h"

struct group {
	struct row row;
	struct whereabouts common;
	const char *in_flight;
	struct ranks ranks, peers;
};

static const char *activity_of(const char *state)
{
	static const char *const activities[][2] = { { "running", "computing" },
						     { "sleeping", "sleeping" },
						     { "io", "stuck in I/O" },
						     { "stopped", "stopped" } };

	for (size_t i = 0; state && i < ARRAY_SIZE(activities); i++)
		if (!strcmp(state, activities[i][0]))
			return activities[i][1];
	return NULL;
}

static const char *preposition_for(const char *function)
{
	if (strcasestr(function, "recv") || strcasestr(function, "probe"))
		return strcasestr(function, "send") ? "with" : "from";
	return strcasestr(function, "send") ? "to" : "for";
}

void whereabouts_put(struct buf *out, const struct whereabouts *place)
{
	const char *activity = activity_of(place->state);
	size_t plain;

	if (place->missing && !place->function && !place->caller) {
		buf_printf(out, "with no stack (%s)", place->missing);
		return;
	}
	if (place->function)
		buf_printf(out, "in %s", place->function);
	else
		buf_puts(out, activity ?: "outside MPI");
	if (place->function && place->peer != RANK_UNKNOWN)
		buf_printf(out, " %s rank %d", preposition_for(place->function), place->peer);
	else if (place->function && place->local_peer != RANK_UNKNOWN)
		buf_printf(out, " %s rank %d of its communicator", preposition_for(place->function),
			   place->local_peer);
	plain = out->size;
	if (place->tag != NO_TAG)
		buf_printf(out, ", tag %jd", (intmax_t)place->tag);
	if (place->communicator && strcmp(place->communicator, "MPI_COMM_WORLD") != 0)
		buf_printf(out, ", on %s", place->communicator);
	if (place->function && !strcmp(place->state ?: "", "stopped"))
		buf_puts(out, ", stopped");
	buf_puts(out, out->size > plain && place->caller ? "," : "");
	headline_put_place(out, place->caller);
}

/* The texts are stored once, so their addresses tell them apart. */
void whereabouts_intersect(struct whereabouts *common, const struct whereabouts *other)
{
#define KEEP_IF_EQUAL(member, none) \
	common->member = common->member == other->member ? common->member : none
	KEEP_IF_EQUAL(function, NULL);
	KEEP_IF_EQUAL(caller, NULL);
	KEEP_IF_EQUAL(state, NULL);
	KEEP_IF_EQUAL(missing, NULL);
	KEEP_IF_EQUAL(communicator, NULL);
	KEEP_IF_EQUAL(tag, NO_TAG);
	KEEP_IF_EQUAL(peer, RANK_UNKNOWN);
	KEEP_IF_EQUAL(local_peer, RANK_UNKNOWN);
}

static void describe(const struct group *group, struct value *entry)
{
	const struct whereabouts *place = &group->common;
	struct buf line = {};

	value_add_ranks(entry, "ranks", &group->ranks);
	value_add_uint(entry, "count", group->row.count);
	value_add_string(entry, "function", place->function);
	value_add_string(entry, "caller", place->caller);
	value_add_string(entry, "state", place->state);
	if (place->peer != RANK_UNKNOWN)
		value_add_int(entry, "peer", place->peer);
	value_add_ranks(entry, "peers", &group->peers);
	if (place->tag != NO_TAG)
		value_add_int(entry, "tag", place->tag);
	value_add_string(entry, "communicator", place->communicator);
	value_add_string(entry, "in_flight", group->in_flight);
	value_add_string(entry, "missing", place->missing);

	if (group->ranks.count)
		ranks_put(&line, &group->ranks);
	buf_puts(&line, group->ranks.count ? " " : "the process ");
	whereabouts_put(&line, place);
	if (place->peer == RANK_UNKNOWN && group->peers.count) {
		buf_puts(&line, ", waiting for ");
		ranks_put(&line, &group->peers);
	}
	if (group->in_flight)
		buf_printf(&line, ", with %s in flight on the GPU", group->in_flight);
	value_add_string(entry, "summary", buf_string(&line));
	buf_free(&line);
}

static uint64_t fewest_first(const void *row)
{
	return ~((const struct row *)row)->count;
}

void groups_describe(const struct job *job, struct value *list)
{
	struct quota quota = {};
	struct table groups = { .quota = &quota };

	vec_for_each(snapshot, &job->snapshots) {
		const struct whereabouts *place = &snapshot->place;
		const struct key key = { .numbers = {
						 (uintptr_t)place->function,
						 (uintptr_t)(place->caller ?: place->missing) } };
		struct group *group = table_get(&groups, &key, sizeof(*group));

		/* The quota holds many more places than are listed. */
		if (!group)
			continue;
		if (!group->row.count++) {
			group->common = *place;
			group->in_flight = snapshot->in_flight;
		}
		whereabouts_intersect(&group->common, place);
		if (group->in_flight != snapshot->in_flight)
			group->in_flight = "various kernels";
		ranks_add(&group->ranks, snapshot->rank);
		ranks_add(&group->peers, place->peer);
		ranks_add_all(&group->peers, &snapshot->peers);
	}
	table_sort(&groups, fewest_first);
	table_for_listed(const struct group, group, &groups)
		describe(group, value_add_object(list, NULL));
	table_for_each(struct group, group, &groups) {
		free(group->ranks.items);
		free(group->peers.items);
	}
	table_clear(&groups);
}
