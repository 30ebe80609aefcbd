// SPDX-License-Identifier: BSD-2-Clause
#include "event/parse.h"

#include "base/text.h"
#include "event/json.h"
#include "event/type.h"

#include <ctype.h>
#include <json-c/json.h>
#include <math.h>

/* The last year whose nanoseconds since 1970 fit in an int64_t. */
#define LAST_YEAR 2261

/* Tools that hold numbers as doubles write 3 as 3.0. */
static bool is_whole(struct json_object *json)
{
	double number;

	if (!json_object_is_type(json, json_type_double))
		return json_object_is_type(json, json_type_int);
	number = json_object_get_double(json);
	return number == floor(number) && fabs(number) < 0x1p63;
}

/* json-c refuses more than 32 levels, which bounds the recursion. */
static void add_json(struct value *parent, const char *key, struct json_object *json)
{
	if (json_object_is_type(json, json_type_string)) {
		value_add_string(parent, key, json_object_get_string(json));
	} else if (is_whole(json) && json_object_get_int64(json) < INT64_MAX) {
		value_add_int(parent, key, json_object_get_int64(json));
	} else if (is_whole(json)) {
		value_add_uint(parent, key, json_object_get_uint64(json));
	} else if (json_object_is_type(json, json_type_boolean)) {
		value_add_bool(parent, key, json_object_get_boolean(json));
	} else if (json_object_is_type(json, json_type_array)) {
		struct value *array = value_add_array(parent, key);

		for (size_t i = 0; i < json_object_array_length(json); i++)
			add_json(array, NULL, json_object_array_get_idx(json, i));
	} else if (json_object_is_type(json, json_type_object)) {
		struct value *object = value_add_object(parent, key);

		json_object_object_foreach(json, name, member)
			add_json(object, json_keep_key(object, name), member);
	}
}

void value_add_json(struct value *parent, const char *key, const char *text)
{
	struct json_object *json = json_tokener_parse(text);

	add_json(parent, key, json);
	json_object_put(json);
}

static bool parse_time(const char *text, uint64_t *real_ns)
{
	uint64_t fraction = 0, weight = NS_PER_S;
	struct tm parts = {};
	time_t seconds;

	text = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
	if (text && *text == '.')
		for (text++; isdigit((unsigned char)*text); text++)
			fraction += (*text - '0') * (weight /= 10);
	text = text ? strptime(text, "%z", &parts) : NULL;
	if (!text || *text || parts.tm_year + 1900 > LAST_YEAR)
		return false;
	seconds = -parts.tm_gmtoff;
	seconds += timegm(&parts);
	*real_ns = seconds * NS_PER_S + fraction;
	return seconds >= 0;
}

static bool is_natural(struct json_object *json, int64_t max)
{
	return is_whole(json) && json_object_get_int64(json) >= 0 &&
	       json_object_get_int64(json) <= max;
}

/* Returns what is wrong with the member, or NULL. */
static const char *take_member(struct event *event, const char *key, struct json_object *json)
{
	const char **text = !strcmp(key, "host")	  ? &event->host :
			    !strcmp(key, "comm")	  ? &event->comm :
			    !strcmp(key, "job")		  ? &event->job :
			    !strcmp(key, "scheduler_job") ? &event->scheduler_job :
			    !strcmp(key, "container")	  ? &event->container :
							    NULL;
	int *id = !strcmp(key, "pid")  ? &event->pid :
		  !strcmp(key, "tid")  ? &event->tid :
		  !strcmp(key, "rank") ? &event->rank :
					 NULL;

	if (text) {
		*text = event_keep(event, json_object_get_string(json));
	} else if (id) {
		if (!is_natural(json, INT32_MAX))
			return "`pid`, `tid` and `rank` must be whole numbers from 0";
		*id = json_object_get_int(json);
	} else if (!strcmp(key, "mono_ns")) {
		if (!is_natural(json, INT64_MAX))
			return "`mono_ns` must be a whole number from 0";
		event->mono_ns = json_object_get_int64(json);
	} else if (!strcmp(key, "time")) {
		if (!parse_time(json_object_get_string(json), &event->real_ns))
			return "`time` is not an RFC 3339 time such as 2026-01-31T12:00:00.5Z";
	} else if (strcmp(key, "type") != 0) {
		/* A total must not be wrong without a word. */
		if (!strcmp(key, "count") && !is_natural(json, INT64_MAX) &&
		    (event->about->is_counted || event_is(event, "lost")))
			return "`count` must be a whole number from 0";
		add_json(&event->fields, json_keep_key(&event->fields, key), json);
	}
	return NULL;
}

static struct event *to_event(struct json_object *json, const char **problem)
{
	struct json_object *type = json_object_object_get(json, "type");
	struct event *event;

	if (!json_object_is_type(type, json_type_string)) {
		*problem = "not an object with a `type`";
		return NULL;
	}
	event = event_new(json_object_get_string(type));
	event->type = event_keep(event, event->type);
	event->host = "unknown";
	json_object_object_foreach(json, key, member) {
		*problem = member ? take_member(event, key, member) : NULL;
		if (*problem) {
			event_free(event);
			return NULL;
		}
	}
	if (event->about->upgrade)
		event->about->upgrade(event);
	return event;
}

struct event *event_parse(const char *line, size_t size, const char **problem)
{
	static __thread struct json_tokener *tokener;
	struct event *event = NULL;
	enum json_tokener_error err;
	struct json_object *json;

	tokener = tokener ?: json_tokener_new();
	json_tokener_reset(tokener);
	json = json_tokener_parse_ex(tokener, line, (int)size);
	err = json_tokener_get_error(tokener);
	if (err == json_tokener_continue)
		*problem = "the JSON ends early";
	else if (err != json_tokener_success)
		*problem = json_tokener_error_desc(err);
	else if (json_tokener_get_parse_end(tokener) < size)
		*problem = "text follows the JSON value";
	else
		event = to_event(json, problem);
	json_object_put(json);
	return event;
}
