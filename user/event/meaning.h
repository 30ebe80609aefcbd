/* SPDX-License-Identifier: BSD-2-Clause */
/* The rules of docs/events.md that several outputs apply. */
#pragma once

#include "event/type.h"

/* A size, duration or count: 0 where it is missing or negative. */
static inline uint64_t event_amount(const struct event *event, const char *key)
{
	int64_t amount = value_int(&event->fields, key, 0);

	return amount < 0 ? 0 : amount;
}

static inline const char *event_text(const struct event *event, const char *key)
{
	return value_string(&event->fields, key);
}

/* How many occurrences the event stands for: more than one in a storm of errors. */
static inline uint64_t event_weight(const struct event *event)
{
	return event->about->is_counted ? event_amount(event, "count") ?: 1 : 1;
}

/* An error that was only counted, and so has no stack of its own. */
static inline bool event_is_storm_count(const struct event *event)
{
	return event->about->is_counted && !value_get(&event->fields, "stack") &&
	       !value_bool(&event->fields, "fatal");
}

/* For the producer of a type whose events are not all failures. */
static inline void event_mark_failed(struct event *event)
{
	value_add_bool(&event->fields, "failed", true);
}

static inline enum event_level event_level(const struct event *event)
{
	return value_bool(&event->fields, "failed") ? LEVEL_FAILURE : event->about->level;
}

static inline bool event_has_failed(const struct event *event)
{
	return event_level(event) == LEVEL_FAILURE;
}

/* Often only the launcher's answer to another's failure, so no failure in itself. */
static inline bool event_is_bad_exit(const struct event *event)
{
	return event_is(event, "process.exit") &&
	       (event_amount(event, "signal") || event_amount(event, "exit_code"));
}

static inline enum event_retention event_retention(const struct event *event)
{
	return event_level(event) == LEVEL_ROUTINE ? event->about->retention : KEEP_LONGEST;
}

/* Whether the tracer itself makes it, and no runtime. */
static inline bool event_is_of_core(const struct event *event)
{
	for (const struct event_type *type = core_event_types; type->name; type++)
		if (event->about == type)
			return true;
	return false;
}

/* The time that orders events, also across hosts. */
static inline uint64_t event_time(const struct event *event)
{
	return event->real_ns ?: event->mono_ns;
}
