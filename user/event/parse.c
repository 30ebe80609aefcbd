// SPDX-License-Identifier: BSD-2-Clause
#include "event/parse.h"

#include <ctype.h>
#include <inttypes.h>

#include "event/type.h"

/* The last year whose nanoseconds since 1970 fit in an int64_t. */
#define LAST_YEAR 2261
#define DATE_SIZE (sizeof("2026-01-31T12:00:00") - 1)

static char *padded_copy(struct obstack *arena, const char *text, size_t size)
{
	char *copy = obstack_alloc(arena, size + JSON_PADDING);

	memset(mempcpy(copy, text, size), 0, JSON_PADDING);
	return copy;
}

void value_add_json(struct value *parent, const char *key, const char *text)
{
	size_t size = strlen(text);

	json_parse(parent, key, padded_copy(parent->arena, text, size), size);
}

/* Takes the date and time before any fraction. Most events share them with the one before. */
static const char *parse_date(const char *text, time_t *seconds)
{
	static __thread char known[DATE_SIZE];
	static __thread time_t known_seconds;
	struct tm parts = {};
	const char *rest;

	if (*known && !strncmp(text, known, DATE_SIZE)) {
		*seconds = known_seconds;
		return text + DATE_SIZE;
	}
	rest = strptime(text, "%Y-%m-%d", &parts);
	rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) :
						       NULL;
	if (!rest || parts.tm_year + 1900 > LAST_YEAR)
		return NULL;
	*seconds = timegm(&parts);
	if (rest == text + DATE_SIZE) {
		memcpy(known, text, DATE_SIZE);
		known_seconds = *seconds;
	}
	return rest;
}

static bool parse_rfc3339(const char *text, uint64_t *real_ns)
{
	uint64_t fraction = 0, weight = NS_PER_S;
	struct tm zone = {};
	time_t seconds;

	text = parse_date(text, &seconds);
	if (text && *text == '.')
		for (text++; isdigit((unsigned char)*text); text++)
			fraction += (*text - '0') * (weight /= 10);
	text = text ? strptime(text, "%z", &zone) : NULL;
	if (!text || *text)
		return false;
	seconds -= zone.tm_gmtoff;
	*real_ns = seconds * NS_PER_S + fraction;
	return seconds >= 0;
}

static bool is_natural(const struct value *value, uint64_t max)
{
	return value->kind == VALUE_INT && value->number <= max;
}

/* A job's name may have been written as a number. */
static const char *as_text(const struct value *value, struct obstack *arena)
{
	if (value->kind != VALUE_INT)
		return value->kind == VALUE_STRING ? value->string : NULL;
	obstack_printf(arena, "%" PRId64 "%c", (int64_t)value->number, '\0');
	return obstack_finish(arena);
}

static inline bool is_key(const struct value *member, const char *key)
{
	return *member->key == *key && !strcmp(member->key, key);
}

/* Returns whether it is one of the members that all events have. */
static bool take_common(struct event *event, const struct value *member, const char **problem)
{
	const char **text = is_key(member, "host")	    ? &event->host :
			    is_key(member, "comm")	    ? &event->comm :
			    is_key(member, "job")	    ? &event->job :
			    is_key(member, "scheduler_job") ? &event->scheduler_job :
			    is_key(member, "container")	    ? &event->container :
							      NULL;
	int *id = is_key(member, "pid")	 ? &event->pid :
		  is_key(member, "tid")	 ? &event->tid :
		  is_key(member, "rank") ? &event->rank :
					   NULL;

	if (text) {
		*text = as_text(member, event->fields.arena) ?: *text;
	} else if (id) {
		if (!is_natural(member, INT32_MAX))
			*problem = "`pid`, `tid` and `rank` must be whole numbers from 0";
		*id = (int)member->number;
	} else if (is_key(member, "mono_ns")) {
		if (!is_natural(member, INT64_MAX))
			*problem = "`mono_ns` must be a whole number from 0";
		event->mono_ns = member->number;
	} else if (is_key(member, "time")) {
		if (member->kind != VALUE_STRING || !parse_rfc3339(member->string, &event->real_ns))
			*problem = "`time` is not an RFC 3339 time such as 2026-01-31T12:00:00.5Z";
	} else {
		/* A total must not be wrong without a word. */
		if (is_key(member, "count") && !is_natural(member, INT64_MAX) &&
		    (event->about->is_counted || event_is(event, "lost")))
			*problem = "`count` must be a whole number from 0";
		return is_key(member, "type");
	}
	return true;
}

/* @event has nothing yet but the arena of its fields. */
static const char *parse_into(struct event *event, char *line, size_t size)
{
	struct value parsed = event->fields, *next;
	const char *problem = json_parse(&parsed, NULL, line, size);

	event->type = problem ? NULL : value_string(parsed.first, "type");
	if (!event->type)
		return problem ?: "not an object with a `type`";
	event->about = event_type_find(event->type);
	event->host = "unknown";
	for (struct value *member = parsed.first->first; member && !problem; member = next) {
		next = member->next;
		member->next = NULL;
		if (!take_common(event, member, &problem))
			value_append(&event->fields, member);
	}
	if (!problem && event->about->upgrade)
		event->about->upgrade(event);
	return problem;
}

struct event *event_parse_in_place(struct obstack *arena, char *line, size_t size,
				   const char **problem)
{
	struct event *event = obstack_alloc(arena, sizeof(*event));

	*event = (struct event){ .rank = RANK_UNKNOWN,
				 .fields = { .kind = VALUE_OBJECT, .arena = arena } };
	*problem = parse_into(event, line, size);
	return *problem ? NULL : event;
}

struct event *event_parse(const char *line, size_t size, const char **problem)
{
	struct event *event = event_new("");

	*problem = parse_into(event, padded_copy(&event->arena, line, size), size);
	if (!*problem)
		return event;
	event_free(event);
	return NULL;
}
