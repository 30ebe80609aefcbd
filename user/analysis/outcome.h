/* SPDX-License-Identifier: BSD-2-Clause */
/* What went wrong in a process. A job's outcome is those of its processes, merged. */
#pragma once

#include "event/event.h"
#include "analysis/ranks.h"
#include "base/table.h"

/* How far the clocks of two hosts are taken to differ at most. */
#define CLOCK_SKEW_NS (10 * NS_PER_S)

enum incident_kind {
	INCIDENT_FAULT, /* a fatal error, MPI_Abort, or a signal of its own making */
	INCIDENT_EXIT, /* killed, or a bad exit: often just the launcher's answer to a fault */
	INCIDENT_SWALLOWED,
	INCIDENT_KINDS,
};

struct incident {
	uint64_t time;
	int rank;
	const char *host;
	char *json; /* the event, which is several times smaller as text; NULL for none */
};

/* Shared by all outcomes of a report. */
struct outcome_quotas {
	struct quota incidents, sites;
};

struct outcome {
	struct outcome_quotas *quotas;
	struct incident first[INCIDENT_KINDS];
	struct table sites;
	uint64_t errors, swallowed;
};

void outcome_init(struct outcome *outcome, struct outcome_quotas *quotas);
/* Keeps @event if it is the earliest of its kind. @host must outlive the outcome. */
void outcome_add_incident(struct outcome *outcome, enum incident_kind kind,
			  const struct event *event, const char *host);
void outcome_forget(struct outcome *outcome, enum incident_kind kind);
void outcome_add_error(struct outcome *outcome, const struct event *error, const char *caller);
/* Moves what the process of @rank found into its job's outcome. */
void outcome_merge(struct outcome *job, struct outcome *process, int rank);
/* NULL if nothing failed. */
const struct incident *outcome_first_failure(const struct outcome *outcome);
void outcome_describe(struct outcome *outcome, struct value *job);
void outcome_free(struct outcome *outcome);
