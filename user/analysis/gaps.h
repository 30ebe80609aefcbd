/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's account of what the recordings may have missed. */
#pragma once

#include "event/event.h"
#include "base/table.h"

struct doubt;

struct gaps {
	struct table lost, missing_probes, degraded, late_libraries;
	struct table unfinished; /* runs without an `end`, by host */
	struct quota quota;
	uint64_t libraries, lost_events, missing_stacks, runs_without_start;
	const char *open_run; /* its host, or NULL between runs */
	/* Of the open run. Whether its doubts mattered shows at its end. */
	VEC(struct doubt *) doubts;
	uint64_t lost_in_run;
};

void gaps_init(struct gaps *gaps);
/* Takes every event. @host must outlive the gaps. */
void gaps_add(struct gaps *gaps, const struct event *event, const char *host);
/* Call it at the end of each recording. */
void gaps_flush(struct gaps *gaps);
/* Returns whether nothing may be missing. */
bool gaps_describe(struct gaps *gaps, struct value *report);
void gaps_free(struct gaps *gaps);
