/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes the events of many hosts look like those of one, since the formats know only one clock and
 * one set of process ids. Events of one boot of one host stay as they are.
 */
#pragma once

#include "event/event.h"

struct timeline_id;

/* Zero-initialise it. */
struct timeline {
	/* When the hosts' monotonic clocks began, by the wall clock. */
	int64_t first_boot, last_boot;
	char *host;
	bool is_joined; /* it has several hosts or boots */

	struct timeline_id *by_origin, *by_number;
	int last_spare;
	struct event placed;
	struct value real_pid;
};

/* A first pass over all events. Without one, the times are left alone. */
void timeline_survey(struct timeline *timeline, const struct event *event);
/* Valid until the next call. If the event gets another pid, the field `pid` has the real one. */
const struct event *timeline_place(struct timeline *timeline, const struct event *event);
void timeline_free(struct timeline *timeline);
