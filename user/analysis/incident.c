// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/incident.h"

#include "event/json.h"
#include "event/meaning.h"

static const char *const essentials[] = { "function", "class",	"exception", "fatal",  "exit_code",
					  "signal",   "status", "oom",	     "caller", NULL };
static const char *const details[] = {
	"code",
	"cause",
	"communicator",
	"message",
	"detail",
	"file",
	"kind",
	"address",
	"reason",
	"gpu",
	"in_flight",
	"device",
	"stream",
	"task",
	"sender",
	"launcher_signal",
	"stack_overflow",
	"stack_truncated",
	NULL,
};
static const char *const frame_keys[] = { "address", "module",	"symbol",   "offset",	"file",
					  "line",    "inlined", "internal", "language", NULL };

static void copy_members(struct value *to, const struct value *from, const char *const *keys)
{
	for (; *keys; keys++)
		value_add_copy(to, *keys, value_get(from, *keys));
}

/* Only the fields that we know, in our order, so that no others change the report. */
static char *known_fields(const struct event *event, bool brief)
{
	const struct value *frames = brief ? NULL : value_get(&event->fields, "stack");
	struct event *scratch = event_new(event->type);
	struct event known = *event;
	struct buf json = {};
	struct value *stack;
	char *text;

	copy_members(&scratch->fields, &event->fields, essentials);
	if (!brief)
		copy_members(&scratch->fields, &event->fields, details);
	stack = frames ? value_add_array(&scratch->fields, "stack") : NULL;
	value_for_each(frame, frames)
		copy_members(value_add_object(stack, NULL), frame, frame_keys);
	known.fields = scratch->fields;
	json_put_event(&json, &known);
	text = xstring(buf_string(&json));
	buf_free(&json);
	event_free(scratch);
	return text;
}

struct incident *incident_new(const struct event *event, const char *host, struct quota *quota)
{
	struct incident *incident = xzalloc(sizeof(*incident));
	const char *caller = event_text(event, "caller");

	*incident = (struct incident){
		.time = event_time(event),
		.mono_ns = event->mono_ns,
		.host = host,
		.rank = event->rank,
		.pid = event->pid,
		.tid = event->tid,
		.kind = "unknown",
		.caller = caller ? xstring(caller) : NULL,
		.json = known_fields(event, quota->used >= QUOTA_BYTES),
		.quota = quota,
	};
	quota->refusals += quota->used >= QUOTA_BYTES;
	quota->used += strlen(incident->json);
	return incident;
}

void incident_free(struct incident *incident)
{
	if (!incident)
		return;
	incident->quota->used -= strlen(incident->json);
	free(incident->json);
	free(incident->caller);
	free(incident->likeness);
	buf_free(&incident->action);
	free(incident);
}

/* The lower rank wins a tie, so that the order of the recordings does not matter. */
bool incident_is_before(const struct incident *a, const struct incident *b)
{
	return !b || a->time < b->time || (a->time == b->time && a->rank < b->rank);
}

void incident_keep_first(struct incident **slot, struct incident *incident)
{
	if (incident && incident_is_before(incident, *slot)) {
		incident_free(*slot);
		*slot = incident;
	} else {
		incident_free(incident);
	}
}
