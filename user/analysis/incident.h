/* SPDX-License-Identifier: BSD-2-Clause */
/* An event that is kept as evidence, with how much it counts against its process. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "event/event.h"

/* How far the clocks of two hosts are taken to differ at most. */
#define CLOCK_SKEW_NS (10 * NS_PER_S)

enum guilt {
	VICTIM_OF_LAUNCHER,
	VICTIM_OF_PEER, /* it lost its connection */
	VICTIM_OF_OUTSIDE, /* the whole job was told to end */
	VICTIM_OF_UNKNOWN, /* such a signal as launchers send, with no sender on record */
	LEFT_QUIETLY, /* status 0, with no sign that it had begun to use MPI */

	/* Those that can be blamed, from the weakest evidence to the strongest. */
	GUILT_UNEXPLAINED_KILL,
	GUILT_CUT_OFF, /* it could not reach another process, which need not be a rank */
	GUILT_DOUBTFUL, /* the death of a peer can cause this too */
	GUILT_EXIT,
	GUILT_ABORT,
	GUILT_FAULT,
};

#define MIN_BLAMED GUILT_UNEXPLAINED_KILL

enum incident_flag {
	KILLED_BY_OUTSIDER = 1 << 0,
	KILLED_BY_ANCESTOR = 1 << 1,
	BEFORE_MPI = 1 << 2, /* its whole life was seen, and it made no call of any runtime */
	MEANT_FOR_MPI = 1 << 3, /* an MPI's launcher started it */
	WITHOUT_RUNTIME = 1 << 4,
	BARE_ABORT = 1 << 5, /* abort(), with nothing printed */
	BY_WATCHDOG = 1 << 6,
	IN_OWN_CODE = 1 << 7, /* the program's own instruction faulted */
	STATUS_ZERO = 1 << 8,
	ENDED_JOB = 1 << 9, /* an error that was returned, on which the program gave up */
	PLACE_UNSAID = 1 << 10, /* its action lacks the caller, which may be anywhere */
	UNDER_TORCHRUN = 1 << 11,
};

struct incident {
	uint64_t time, mono_ns;
	const char *host;
	int rank, pid, tid;
	enum guilt guilt;
	unsigned int flags;
	const char *kind; /* of the verdict that it would give */
	char *caller;
	char *likeness; /* equal for processes that failed in the same way */
	struct buf action; /* as analysis/headline.h words it */
	char *json; /* the event, which is several times smaller as text */
	struct quota *quota;
};

/* @host must outlive the incident. Past the quota, stacks and messages are left out. */
struct incident *incident_new(const struct event *event, const char *host, struct quota *quota);
void incident_free(struct incident *incident);
/* By the clocks as they are. Anything is before NULL. */
bool incident_is_before(const struct incident *a, const struct incident *b);
/* Keeps the earlier of the two in @slot, and frees the other. Either may be NULL. */
void incident_keep_first(struct incident **slot, struct incident *incident);

static inline struct incident *incident_take(struct incident **slot)
{
	struct incident *incident = *slot;

	*slot = NULL;
	return incident;
}

static inline bool incident_is(const struct incident *incident, const char *kind)
{
	return !strcmp(incident->kind, kind);
}
