/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes on functions that a running program has pointed to, such as its callbacks. The program
 * may point anywhere, so these are placed in that process alone.
 */
#pragma once

#include "trace/watch/examine.h"

struct callback_request {
	uint64_t address, time;
	uint32_t library;
	struct callback_site probe;
};

/* A list of them starts as NULL. These functions take the process lock, which guards it. */
struct callback_probe;

void callback_probe_attach(struct callback_probe **probes, struct planning *planning,
			   struct traced_process *process, const struct callback_request *request);
/* Removes the probes of processes that have ended, or @all. */
void callback_probes_sweep(struct callback_probe **probes, bool all);
