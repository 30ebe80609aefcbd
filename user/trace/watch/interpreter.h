/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Python in the processes that use a runtime: tells the probes where its frames are, and probes its
 * uncaught exceptions, in each such process alone. Call these without the process lock.
 */
#pragma once

#include "trace/watch/library.h"
#include "trace/watch/schedule.h"

/* Zero-initialise it. The process lock guards it. */
struct interpreters {
	struct interpreter_file *files; /* the latest to be used comes first */
	struct interpreter_use *uses;
};

/* For the process that @job has just examined. */
void interpreters_examine(struct interpreters *interpreters, struct planning *planning,
			  struct libraries *libraries, struct watch_job *job);
/* Lets go of the processes that have ended, or with @all of everything. */
void interpreters_sweep(struct interpreters *interpreters, struct libraries *libraries, bool all);
