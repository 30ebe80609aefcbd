/* SPDX-License-Identifier: BSD-2-Clause */
/* Sums events up in one tree of values, which is then printed as text, JSON or HTML. */
#pragma once

#include "event/event.h"

struct summary;

struct summary *summary_new(void);
/* For a page. Its memory then grows with the number of processes. Call it before any event. */
void summary_keep_journal(struct summary *summary);
void summary_add(struct summary *summary, const struct event *event);
/* Call it after the events of each recording. */
void summary_end_recording(struct summary *summary);
/* Adds the members that docs/report.md lists to @report, and frees the summary. */
void summary_finish(struct summary *summary, uint64_t bad_lines, struct value *report);
