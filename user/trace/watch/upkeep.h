/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the probes off libraries that have changed or are no longer wanted. */
#pragma once

#include "trace/watch/schedule.h"
#include "trace/watch/library.h"

/* Never waits for a file. Returns whether to call it again soon. */
bool upkeep_sweep(struct libraries *libraries);
/* Asks each library's file system whether the file has changed. It may never answer. */
void upkeep_check_files(struct libraries *libraries, struct watch_job *job);
