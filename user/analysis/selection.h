/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Picks jobs out of a long recording. A job is taken whole or not at all, because half of one
 * would blame the wrong rank. That takes two passes over the events.
 */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* Each is NULL or 0 if it is not asked for. */
struct selection_terms {
	const char *job, *user;
	uint64_t since, until; /* on the wall clock */
};

struct selection;

struct selection *selection_new(const struct selection_terms *terms);
/* The first pass. */
void selection_survey(struct selection *selection, const struct event *event, size_t recording);
/* Returns false if nothing matches, and then says in @contents what there is instead. */
bool selection_decide(struct selection *selection, struct buf *contents);
/* The second pass. Returns the event as it is to be reported, until the next call, or NULL. */
const struct event *selection_filter(struct selection *selection, const struct event *event);
void selection_free(struct selection *selection);
