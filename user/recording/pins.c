// SPDX-License-Identifier: BSD-2-Clause
#include "recording/pins.h"

#include <uthash.h>

#include "event/meaning.h"
#include "recording/folder.h"

struct pin {
	UT_hash_handle hh;
	uint64_t count; /* among all objects its users, and in a process its size */
	char object[];
};

struct pinner {
	UT_hash_handle hh;
	int pid;
	uint64_t bytes;
	struct pin *pins; /* oldest first */
};

static struct pinner *pinners;
static struct pin *objects;

static struct pin *find(struct pin *table, const char *object)
{
	struct pin *pin;

	HASH_FIND_STR(table, object, pin);
	return pin;
}

static struct pin *add(struct pin **table, const char *object)
{
	size_t size = strlen(object);
	struct pin *pin = xzalloc(sizeof(*pin) + size + 1);

	memcpy(pin->object, object, size + 1);
	HASH_ADD_KEYPTR(hh, *table, pin->object, size, pin);
	return pin;
}

/* Returns whether the process is left with any. */
static bool release_oldest(struct pinner *pinner)
{
	struct pin *pin = pinner->pins, *object = find(objects, pin->object);

	pinner->bytes -= pin->count;
	HASH_DEL(pinner->pins, pin);
	free(pin);
	if (!--object->count) {
		HASH_DEL(objects, object);
		free(object);
	}
	if (pinner->pins)
		return true;
	HASH_DEL(pinners, pinner);
	free(pinner);
	return false;
}

void pins_follow(const struct event *event)
{
	const char *object = event_text(event, "object");
	struct pinner *pinner;

	if (!object && !event_is(event, "process.exit"))
		return;
	HASH_FIND_INT(pinners, &event->pid, pinner);
	if (object && !pinner) {
		pinner = xzalloc(sizeof(*pinner));
		pinner->pid = event->pid;
		HASH_ADD_INT(pinners, pid, pinner);
	}
	if (object && !find(pinner->pins, object)) {
		add(&pinner->pins, object)->count = event_amount(event, "object_size");
		pinner->bytes += event_amount(event, "object_size");
		(find(objects, object) ?: add(&objects, object))->count++;
	}
	/* An object ages from the end of its last user, who may have just crashed in it. */
	for (bool has_more = !object && pinner; has_more; has_more = release_oldest(pinner))
		folder_touch(pinner->pins->object);
}

bool pins_hold(const char *object)
{
	return find(objects, object);
}

bool pins_release_one(void)
{
	struct pinner *largest = pinners;

	for (struct pinner *pinner = pinners; pinner; pinner = pinner->hh.next)
		if (pinner->bytes > largest->bytes)
			largest = pinner;
	if (!largest)
		return false;
	release_oldest(largest);
	return true;
}

void pins_clear(void)
{
	while (pinners)
		release_oldest(pinners);
}
