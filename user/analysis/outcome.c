// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/outcome.h"

#include "event/json.h"
#include "event/meaning.h"
#include "event/parse.h"

/* Keyed by `fatal`, function, class and caller. The note is the earliest error's message. */
struct site {
	struct row row;
	uint64_t time;
	struct ranks ranks;
};

void outcome_init(struct outcome *outcome, struct outcome_quotas *quotas)
{
	*outcome = (struct outcome){ .quotas = quotas, .sites.quota = &quotas->sites };
}

void outcome_forget(struct outcome *outcome, enum incident_kind kind)
{
	struct incident *incident = &outcome->first[kind];

	outcome->quotas->incidents.used -= strlen(incident->json ?: "");
	free(incident->json);
	incident->json = NULL;
}

/* The lower rank wins a tie, so that the order of the recordings does not matter. */
static bool precedes(const struct incident *a, const struct incident *b)
{
	return !b->json || a->time < b->time || (a->time == b->time && a->rank < b->rank);
}

static void copy_members(struct value *to, const struct value *from, const char *const *keys)
{
	for (; *keys; keys++) {
		const struct value *member = value_get(from, *keys);

		if (!member)
			continue;
		if (member->kind == VALUE_STRING)
			value_add_string(to, *keys, member->string);
		else if (member->kind == VALUE_BOOL)
			value_add_bool(to, *keys, member->number);
		else if (member->kind == VALUE_INT || member->kind == VALUE_UINT)
			value_add_int(to, *keys, (int64_t)member->number);
	}
}

/* Only the fields that we know, in our order, so that no others change the report. */
static void put_known_fields(struct buf *json, const struct event *event, bool brief)
{
	static const char *const essentials[] = { "function", "class",	"fatal", "exit_code",
						  "signal",   "caller", NULL };
	static const char *const details[] = { "code",	  "cause",	     "communicator",
					       "message", "stack_truncated", NULL };
	static const char *const frame_keys[] = { "address", "module", "symbol",  "offset",
						  "file",    "line",   "inlined", NULL };
	const struct value *frames = brief ? NULL : value_get(&event->fields, "stack");
	struct event *scratch = event_new(event->type);
	struct event known = *event;
	struct value *stack;

	copy_members(&scratch->fields, &event->fields, essentials);
	if (!brief)
		copy_members(&scratch->fields, &event->fields, details);
	stack = frames ? value_add_array(&scratch->fields, "stack") : NULL;
	value_for_each(frame, frames)
		copy_members(value_add_object(stack, NULL), frame, frame_keys);
	known.fields = scratch->fields;
	json_put_event(json, &known);
	event_free(scratch);
}

void outcome_add_incident(struct outcome *outcome, enum incident_kind kind,
			  const struct event *event, const char *host)
{
	struct incident incident = { .time = event_time(event), .rank = event->rank, .host = host };
	struct quota *quota = &outcome->quotas->incidents;
	struct buf json = {};

	if (!precedes(&incident, &outcome->first[kind]))
		return;
	outcome_forget(outcome, kind);
	/* With no room for stacks and messages, it still says who failed and where. */
	quota->refusals += quota->used >= QUOTA_BYTES;
	put_known_fields(&json, event, quota->used >= QUOTA_BYTES);
	incident.json = xstring(buf_string(&json));
	quota->used += json.size;
	outcome->first[kind] = incident;
	buf_free(&json);
}

static struct site *count_at(struct outcome *outcome, const struct key *key, uint64_t count,
			     uint64_t time, const char *message)
{
	struct site *site = table_get(&outcome->sites, key, sizeof(*site));

	if (!site)
		return NULL;
	if (message && (!site->row.note || time < site->time)) {
		table_set_note(&outcome->sites, &site->row, message);
		site->time = time;
	}
	site->row.count += count;
	return site;
}

void outcome_add_error(struct outcome *outcome, const struct event *error, const char *caller)
{
	bool fatal = value_bool(&error->fields, "fatal");
	const struct key key = { .numbers = { fatal },
				 .texts = { event_text(error, "function"),
					    event_text(error, "class"), caller } };

	outcome->errors += event_weight(error);
	outcome->swallowed += fatal ? 0 : event_weight(error);
	count_at(outcome, &key, event_weight(error), event_time(error),
		 event_text(error, "message"));
}

void outcome_merge(struct outcome *job, struct outcome *process, int rank)
{
	for (int kind = 0; kind < INCIDENT_KINDS; kind++) {
		if (process->first[kind].json &&
		    precedes(&process->first[kind], &job->first[kind])) {
			outcome_forget(job, kind);
			job->first[kind] = process->first[kind];
			process->first[kind].json = NULL;
		}
	}
	job->errors += process->errors;
	job->swallowed += process->swallowed;
	table_for_each(const struct site, from, &process->sites) {
		struct site *site =
			count_at(job, &from->row.key, from->row.count, from->time, from->row.note);

		if (site)
			ranks_add(&site->ranks, rank);
	}
}

const struct incident *outcome_first_failure(const struct outcome *outcome)
{
	const struct incident *fault = &outcome->first[INCIDENT_FAULT];
	const struct incident *end = &outcome->first[INCIDENT_EXIT];

	if (!fault->json || !end->json)
		return fault->json ? fault : end->json ? end : NULL;
	/* A host whose clock is behind makes a victim seem to die before the culprit. */
	return end->time + (end->host == fault->host ? 0 : CLOCK_SKEW_NS) < fault->time ? end :
											  fault;
}

static uint64_t fatal_then_frequent(const void *item)
{
	const struct row *row = item;

	return row->key.numbers[0] << 63 | row->count;
}

static void describe_sites(struct table *sites, struct value *list)
{
	table_sort(sites, fatal_then_frequent);
	table_for_listed(const struct site, site, sites) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "function", site->row.key.texts[0]);
		value_add_string(entry, "class", site->row.key.texts[1]);
		value_add_string(entry, "caller", site->row.key.texts[2]);
		value_add_string(entry, "message", site->row.note);
		value_add_bool(entry, "fatal", site->row.key.numbers[0]);
		value_add_uint(entry, "count", site->row.count);
		value_add_ranks(entry, "ranks", &site->ranks);
	}
}

void outcome_describe(struct outcome *outcome, struct value *job)
{
	const struct incident *failure = outcome_first_failure(outcome);
	const struct incident *end = &outcome->first[INCIDENT_EXIT];
	const struct incident *swallowed = &outcome->first[INCIDENT_SWALLOWED];

	if (failure)
		value_add_json(job, "first_failure", failure->json);
	if (failure && end->json && end->time < failure->time)
		value_add_json(job, "earlier_exit", end->json);
	if (swallowed->json)
		value_add_json(job, "first_swallowed_error", swallowed->json);
	value_add_uint(job, "errors", outcome->errors);
	value_add_uint(job, "swallowed_errors", outcome->swallowed);
	describe_sites(&outcome->sites, value_add_array(job, "sites"));
}

void outcome_free(struct outcome *outcome)
{
	for (int kind = 0; kind < INCIDENT_KINDS; kind++)
		outcome_forget(outcome, kind);
	table_for_each(struct site, site, &outcome->sites)
		free(site->ranks.items);
	table_clear(&outcome->sites);
}
