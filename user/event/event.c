// SPDX-License-Identifier: BSD-2-Clause
#include "event/event.h"

#include "base/text.h"
#include "event/type.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
/* Holds a call without a stack, and is small enough for malloc's per-thread cache. */
#define ARENA_CHUNK 1024

struct event *event_new(const char *type)
{
	struct event *event = xresize(NULL, 1, sizeof(*event));

	*event = (struct event){ .type = type,
				 .about = event_type_find(type),
				 .rank = RANK_UNKNOWN };
	obstack_begin(&event->arena, ARENA_CHUNK);
	event->fields = (struct value){ .kind = VALUE_OBJECT, .arena = &event->arena };
	return event;
}

void event_free(struct event *event)
{
	if (event)
		obstack_free(&event->arena, NULL);
	free(event);
}

const char *event_keep(struct event *event, const char *text)
{
	return text ? obstack_copy0(&event->arena, text, strlen(text)) : NULL;
}

void value_add_string(struct value *parent, const char *key, const char *string)
{
	if (!string)
		return;
	string = obstack_copy0(parent->arena, string, strlen(string));
	value_add(parent, key, VALUE_STRING)->string = string;
}

void value_add_format(struct value *parent, const char *key, const char *format, ...)
{
	struct buf text = {};
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	value_add_string(parent, key, buf_string(&text));
	buf_free(&text);
}

void value_add_int(struct value *parent, const char *key, int64_t number)
{
	value_add(parent, key, VALUE_INT)->number = number;
}

void value_add_uint(struct value *parent, const char *key, uint64_t number)
{
	value_add(parent, key, VALUE_UINT)->number = number;
}

void value_add_address(struct value *parent, const char *key, uint64_t address)
{
	value_add(parent, key, VALUE_ADDRESS)->number = address;
}

void value_add_bool(struct value *parent, const char *key, bool flag)
{
	value_add(parent, key, VALUE_BOOL)->number = flag;
}

struct value *value_add_object(struct value *parent, const char *key)
{
	return value_add(parent, key, VALUE_OBJECT);
}

struct value *value_add_array(struct value *parent, const char *key)
{
	return value_add(parent, key, VALUE_ARRAY);
}

void value_add_copy(struct value *parent, const char *key, const struct value *value)
{
	struct value *copy;

	if (!value || value->kind == VALUE_STRING) {
		value_add_string(parent, key, value ? value->string : NULL);
		return;
	}
	copy = value_add(parent, key, value->kind);
	if (value->kind != VALUE_OBJECT && value->kind != VALUE_ARRAY)
		copy->number = value->number;
	value_for_each(member, value)
		value_add_copy(copy, member->key, member);
}

const struct value *value_first(const struct value *parent)
{
	if (!parent || (parent->kind != VALUE_OBJECT && parent->kind != VALUE_ARRAY))
		return NULL;
	return parent->first;
}

const struct value *value_get(const struct value *object, const char *key)
{
	value_for_each(member, object)
		if (member->key && *member->key == *key && !strcmp(member->key, key))
			return member;
	return NULL;
}

const char *value_string(const struct value *object, const char *key)
{
	const struct value *value = value_get(object, key);

	return value && value->kind == VALUE_STRING ? value->string : NULL;
}

int64_t value_int(const struct value *object, const char *key, int64_t fallback)
{
	const struct value *value = value_get(object, key);

	if (!value || (value->kind != VALUE_INT && value->kind != VALUE_UINT))
		return fallback;
	return (int64_t)value->number;
}

uint64_t value_address(const struct value *object, const char *key)
{
	const struct value *value = value_get(object, key);

	if (value && value->kind == VALUE_STRING)
		return strtoull(value->string, NULL, 16);
	return value && value->kind == VALUE_ADDRESS ? value->number : 0;
}

bool value_bool(const struct value *object, const char *key)
{
	const struct value *value = value_get(object, key);

	return value && value->kind == VALUE_BOOL && value->number;
}
