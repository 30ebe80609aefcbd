/* SPDX-License-Identifier: BSD-2-Clause */
/* What went wrong in one process, and from that, why it ended. */
#pragma once

#include "analysis/incident.h"
#include "analysis/sites.h"

/* What the ending of a process is judged by, besides its failures. */
struct life {
	bool seen_from_start, uses_mpi, uses_runtime, initialized, finalized;
	bool has_mpi_launcher, has_torchrun;
};

/* Zero-initialise it, and set the host and both quotas. */
struct evidence {
	const char *host;
	struct quota *quota;
	struct sites sites;
	struct incident *failure; /* the earliest that would end a process */
	struct incident *exit; /* unless it was clean */
	uint64_t told_to_end_ns; /* when a signal from outside was sent, by mono_ns; or 0 */
	struct incident *swallowed, *warning; /* the first of each */
	/* Refused GPU code, or a child's failure: the cause only if the process gives up next. */
	struct incident *precursor;
	uint64_t precursor_time; /* of the latest such event */
	struct {
		struct error_site *site;
		uint64_t time;
		int tid;
		enum guilt guilt;
	} last_error; /* that was returned */
	uint64_t peer_lost_at; /* by a warning */
	bool gave_up_on_error;
};

/* A new incident that would give a verdict of that @kind. */
struct incident *evidence_failure(const struct evidence *evidence, const struct event *event,
				  const char *kind, enum guilt guilt);
/* Takes an mpi.error. @caller is the event's own, or that of the errors that it counts. */
void evidence_add_error(struct evidence *evidence, const struct event *error, const char *caller);
/* Takes any other failure or warning. */
void evidence_add(struct evidence *evidence, const struct event *event);
/* Takes over @incident. */
void evidence_add_precursor(struct evidence *evidence, struct incident *incident);
void evidence_add_exit(struct evidence *evidence, const struct event *exit,
		       const struct life *life);
/* Call it once, when no more can come. The caller frees the result. NULL if all went well. */
struct incident *evidence_judge(struct evidence *evidence, const struct life *life, bool has_ended);
void evidence_free(struct evidence *evidence);
