/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An event: the fields that all events share, and a small tree of the fields of its type.
 * The tree lets a runtime add event types without a change here or in any output.
 * docs/events.md lists the types and their fields.
 */
#pragma once

#include <obstack.h>

#include "base/base.h"

#define EVENT_SCHEMA 1
#define RANK_UNKNOWN (-1)

enum value_kind {
	VALUE_STRING,
	VALUE_INT,
	VALUE_UINT,
	VALUE_ADDRESS, /* "0x..." in JSON, so it is read back as a string */
	VALUE_BOOL,
	VALUE_OBJECT,
	VALUE_ARRAY,
};

struct value {
	const char *key; /* as it stands in JSON, and not copied; NULL in an array */
	enum value_kind kind;
	struct value *next;
	union {
		const char *string;
		uint64_t number;
		struct {
			struct value *first, *last;
			struct obstack *arena;
		};
	};
};

struct code_image;
struct event_type;

struct event {
	const char *type;
	const struct event_type *about; /* never NULL; see event/type.h */
	uint64_t mono_ns, real_ns;
	const char *host;
	int pid, tid; /* 0 unless this is an event of a process */
	int rank;
	const char *comm, *job, *scheduler_job, *container; /* NULL where unknown */
	struct value fields;
	/* With hsa.load, the functions for the jitdump. JSON refers to them through `object`. */
	const struct code_image *code;
	struct obstack arena;
};

/* @type is not copied. */
struct event *event_new(const char *type);
void event_free(struct event *event);
/* A copy that lives as long as the event. NULL stays NULL. */
const char *event_keep(struct event *event, const char *text);

static inline bool event_is(const struct event *event, const char *type)
{
	return *event->type == *type && !strcmp(event->type, type);
}

static inline void value_append(struct value *parent, struct value *member)
{
	*(parent->last ? &parent->last->next : &parent->first) = member;
	parent->last = member;
}

/* Appends an empty member, for the caller to fill. */
static inline struct value *value_add(struct value *parent, const char *key, enum value_kind kind)
{
	struct value *value = obstack_alloc(parent->arena, sizeof(*value));

	*value = (struct value){ .key = key, .kind = kind, .arena = parent->arena };
	value_append(parent, value);
	return value;
}

/* Each appends a member to an object or array. Strings are copied, and NULL is left out. */
void value_add_string(struct value *parent, const char *key, const char *string);
void value_add_format(struct value *parent, const char *key, const char *format, ...)
	__printf(3, 4);
void value_add_int(struct value *parent, const char *key, int64_t number);
void value_add_uint(struct value *parent, const char *key, uint64_t number);
void value_add_address(struct value *parent, const char *key, uint64_t address);
void value_add_bool(struct value *parent, const char *key, bool flag);
struct value *value_add_object(struct value *parent, const char *key);
struct value *value_add_array(struct value *parent, const char *key);
/* The keys within @value are not copied. */
void value_add_copy(struct value *parent, const char *key, const struct value *value);

/* These accept NULL and values of the wrong kind, as a recording may hold anything. */
const struct value *value_first(const struct value *parent);
const struct value *value_get(const struct value *object, const char *key);
const char *value_string(const struct value *object, const char *key);
int64_t value_int(const struct value *object, const char *key, int64_t fallback);
/* An address, whether live or read back. 0 where there is none. */
uint64_t value_address(const struct value *object, const char *key);
bool value_bool(const struct value *object, const char *key);

#define value_for_each(member, parent) \
	for (const struct value *member = value_first(parent); member; member = member->next)
