// SPDX-License-Identifier: BSD-2-Clause
#include "output/export/timeline.h"

#include <uthash.h>

/* A smaller step of the wall clock is a correction, and no reboot. */
#define REBOOT_NS (60 * (int64_t)NS_PER_S)
/* Numbers for ids that another host has taken count down from the largest that Linux gives. */
#define PID_LIMIT (1 << 22)
#define HOST_BYTES 255

struct timeline_id {
	UT_hash_handle hh, by_number;
	int number;
	char origin[]; /* the id, and then the host */
};

void timeline_survey(struct timeline *timeline, const struct event *event)
{
	int64_t boot = (int64_t)(event->real_ns - event->mono_ns);

	if (!event->real_ns || !event->mono_ns)
		return;
	if (!timeline->host) {
		timeline->host = xstring(event->host);
		timeline->first_boot = timeline->last_boot = boot;
	}
	timeline->first_boot = MIN(timeline->first_boot, boot);
	timeline->last_boot = MAX(timeline->last_boot, boot);
	timeline->is_joined |= strcmp(event->host, timeline->host) != 0 ||
			       (uint64_t)timeline->last_boot - timeline->first_boot > REBOOT_NS;
}

static bool is_taken(const struct timeline *timeline, int number)
{
	struct timeline_id *id;

	HASH_FIND(by_number, timeline->by_number, &number, sizeof(number), id);
	return id;
}

static int number_for(struct timeline *timeline, const char *host, int real)
{
	char origin[sizeof(real) + HOST_BYTES];
	size_t size = sizeof(real) + strnlen(host, HOST_BYTES);
	struct timeline_id *id;

	memcpy(mempcpy(origin, &real, sizeof(real)), host, size - sizeof(real));
	HASH_FIND(hh, timeline->by_origin, origin, size, id);
	if (id)
		return id->number;
	id = xzalloc(sizeof(*id) + size);
	memcpy(id->origin, origin, size);
	for (id->number = real; is_taken(timeline, id->number);)
		id->number = ++timeline->last_spare < PID_LIMIT ? PID_LIMIT - timeline->last_spare :
								  timeline->last_spare;
	HASH_ADD_KEYPTR(hh, timeline->by_origin, id->origin, size, id);
	HASH_ADD(by_number, timeline->by_number, number, sizeof(id->number), id);
	return id->number;
}

const struct event *timeline_place(struct timeline *timeline, const struct event *event)
{
	struct event *placed = &timeline->placed;

	if (timeline->host && !timeline->is_joined)
		return event;
	*placed = *event;
	if (timeline->is_joined && event->real_ns)
		placed->mono_ns = MAX((int64_t)(event->real_ns - timeline->first_boot), 0);
	placed->pid = event->pid ? number_for(timeline, event->host, event->pid) : 0;
	placed->tid = event->tid ? number_for(timeline, event->host, event->tid) : 0;
	if (placed->pid != event->pid) {
		timeline->real_pid = (struct value){ "pid", VALUE_INT, event->fields.first,
						     .number = event->pid };
		placed->fields.first = &timeline->real_pid;
	}
	return placed;
}

void timeline_free(struct timeline *timeline)
{
	HASH_CLEAR(by_number, timeline->by_number);
	hash_for_each_removed(id, timeline->by_origin)
		free(id);
	free(timeline->host);
}
