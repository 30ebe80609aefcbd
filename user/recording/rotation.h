/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the whole folder within --max-size, by giving up what matters least. For any thread. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* The events file is retired at this share of the size, and may grow to half as much again. */
#define ROTATION_PARTS 16

/* Until then, and with 0, there is no limit. */
void rotation_set_limit(uint64_t max_size);
/* Takes each event, to learn which objects are in use. */
void rotation_follow(const struct event *event);
/* Gives the events file the next part's name. Returns 0 or a negative errno. */
int rotation_retire_events(void);
/* Looks at the folder, and removes what is too much. */
void rotation_prune(void);
/* Appends a `lost` for each kind of thing that has been removed since the last call. */
void rotation_tell(struct buf *lines, const struct event *latest);

/* Makes room for @size more bytes of a draft, or returns false. */
bool rotation_reserve(uint64_t size);
/* The draft is gone, or with @is_stored has become a file like any other. */
void rotation_release(uint64_t size, bool is_stored);
/* For what can be made again later: whether it fits as things are, and then counts it. */
bool rotation_take_spare(uint64_t size);
