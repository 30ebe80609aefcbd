/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What bpf/storm.h shares with the collector, which reads the counts. */
#pragma once

#include "records.h"

/* Errors of one process that are alike. */
struct storm_key {
	__u64 process_since;
	__u32 pid;
	__s32 code;
	__u64 runtime, function;
	__u64 sp, call_site;
};

struct storm {
	__u64 counted; /* errors that got no record */
	__u64 last_time, next_sample;
	__u64 object;
	__u32 last_tid, samples;
	bool several_objects;
};
