/* SPDX-License-Identifier: BSD-2-Clause */
/* Rewrites parts of the events file without their lesser events, and counts what goes. */
#pragma once

#include "base/text.h"
#include "event/type.h"

/* A level to thin to, beyond those of enum event_retention. */
#define KEEP_NOTHING (KEEP_LONGEST + 1)

enum removed_kind {
	REMOVED_ROUTINE = KEEP_BRIEFLY,
	REMOVED_OTHER = KEEP_LONGER,
	REMOVED_FAILURES = KEEP_LONGEST,
	REMOVED_JITDUMPS,
	REMOVED_OBJECTS,
	REMOVED_KINDS,
};

struct removed {
	uint64_t counts[REMOVED_KINDS];
};

/*
 * Replaces the parts by one under the last one's name, which keeps the events of @level or above.
 * Returns its size, or 0 if nothing is left.
 */
uint64_t thin_parts(char *const *paths, size_t count, int level, struct removed *removed);
/* Appends a `lost` for each kind, with the host and time of @latest, and clears the counts. */
void removed_tell(struct removed *removed, struct buf *lines, const struct event *latest);
