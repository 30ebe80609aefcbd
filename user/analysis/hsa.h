/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's account of GPU code objects and loader calls. */
#pragma once

#include "event/event.h"
#include "base/table.h"

struct hsa_summary {
	struct table objects, libraries, loaders, latest_loads, failures, spills, functions;
	struct quota code_quota, call_quota, loader_quota, latest_quota;
	uint64_t calls, failed_calls, loads, failed_loads, unloads, kernels, bytes, load_ns;
};

void hsa_summary_init(struct hsa_summary *hsa);
/* Returns whether the event is one of its own. @process is the serial of the event's process. */
bool hsa_summary_add(struct hsa_summary *hsa, const struct event *event, uint64_t process);
void hsa_summary_describe(struct hsa_summary *hsa, struct value *section);
void hsa_summary_free(struct hsa_summary *hsa);
