/* SPDX-License-Identifier: BSD-2-Clause */
/* Says why a job ended, from the ways in which its processes did. docs/report.md has the rules. */
#pragma once

#include "analysis/job.h"

/* Sets the job's verdict. Its causes are in order of time. */
void verdict_reach(struct job *job);
/* For a job and one that it spawned, both with their verdicts: one may have ended the other. */
void verdict_relate(struct job *parent, struct job *child);
/* Adds `verdict`, `first_failure` and what stands beside them. */
void verdict_describe(const struct job *job, struct value *entry);
/* Adds a `summary` that tells of one process. */
void verdict_add_sentence(struct value *to, const struct job *job, const struct incident *incident);

/* The processes of that guilt, below MIN_BLAMED, or NULL. */
const struct cause *job_victims(const struct job *job, enum guilt guilt);
/* The cause that has the best claim to be the first, whether or not that is enough. Or NULL. */
const struct cause *job_likeliest_cause(const struct job *job);
bool job_may_blame(const struct job *job, const struct cause *cause);
bool job_is_stalled(const struct job *job);
/* Whether they may have ended themselves only because the other ranks kept them waiting. */
bool cause_looks_like_watchdog(const struct job *job, const struct cause *cause);
/*
 * Workers that map no runtime talk through Gloo, and exit alike on a bug and on a peer's silence.
 */
bool cause_lacks_exception(const struct job *job, const struct cause *cause);
const char *cause_kind(const struct job *job, const struct cause *cause);
