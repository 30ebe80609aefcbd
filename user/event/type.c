// SPDX-License-Identifier: BSD-2-Clause
#include "event/type.h"

#define MAX_LISTS 16

/* The runtimes' come first, as most events are theirs. */
static const struct event_type *lists[MAX_LISTS + 1] = { core_event_types };

void event_types_add(const struct event_type *types)
{
	size_t count = 0;

	while (lists[count])
		if (lists[count++] == types)
			return;
	if (count == MAX_LISTS)
		abort();
	lists[count - 1] = types;
	lists[count] = core_event_types;
}

#define for_each_type(type)                                               \
	for (const struct event_type *const *list = lists; *list; list++) \
		for (const struct event_type *type = *list; type->name; type++)

const struct event_type *event_type_at(size_t index)
{
	for_each_type(type)
		if (!index--)
			return type;
	return NULL;
}

const struct event_type *event_type_find(const char *name)
{
	static const struct event_type unknown = { .retention = KEEP_LONGER };

	for_each_type(type)
		if (*type->name == *name && !strcmp(type->name, name))
			return type;
	return &unknown;
}
