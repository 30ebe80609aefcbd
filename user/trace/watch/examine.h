/* SPDX-License-Identifier: BSD-2-Clause */
/* The watcher's look at one process: does it map a runtime, and what follows if it does. */
#pragma once

#include "trace/watch/library.h"
#include "trace/watch/planning.h"

void examine_process(struct planning *planning, struct libraries *libraries,
		     struct traced_process *process);
/* Whether a new mapping has to be looked at. Needs the process lock. */
bool examine_is_due(const struct mapping *mapping);
