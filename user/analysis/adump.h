/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's account of adump's callbacks and exceptions. */
#pragma once

#include "event/event.h"
#include "base/table.h"

struct adump_summary {
	struct table slots; /* of each process, until its recording ends */
	struct table tensor_types, exception_groups;
	struct quota quota;
	uint64_t registrations, refused, replaced, callbacks, exceptions;
};

void adump_summary_init(struct adump_summary *adump);
/* Returns whether the event is one of its own. @process is the serial of the event's process. */
bool adump_summary_add(struct adump_summary *adump, const struct event *event, uint64_t process);
/* Takes the processes' tables as final. Call it at the end of each recording. */
void adump_summary_flush(struct adump_summary *adump);
void adump_summary_describe(struct adump_summary *adump, struct value *section);
void adump_summary_free(struct adump_summary *adump);
