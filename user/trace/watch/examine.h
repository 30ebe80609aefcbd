/* SPDX-License-Identifier: BSD-2-Clause */
/* The watcher's look at one process: does it map a runtime, and what follows if it does. */
#pragma once

#include "trace/watch/schedule.h"
#include "trace/watch/library.h"
#include "trace/watch/planning.h"

/* Runs a JOB_EXAMINE. Several may run for one process. */
void examine_process(struct planning *planning, struct libraries *libraries, struct watch_job *job);
/* Whether a new mapping has to be looked at. Needs the process lock. */
bool examine_is_due(const struct mapping *mapping);
