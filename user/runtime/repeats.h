/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports the errors that bpf/storm.h has only counted, each like the first of its kind. */
#pragma once

#include "runtime/runtime.h"
#include "storm_records.h"

/* Of one process and runtime. Zero-initialise it. */
struct repeats {
	VEC(struct repeat) kinds;
};

/* Later errors with this @key get the texts and flags of @sample, in events of @type. */
void repeats_note(struct repeats *repeats, const struct hit *hit, const struct storm_key *key,
		  const struct event *sample, const char *type);
void repeats_report(struct repeats *repeats, struct decoder_process *process);
/* Reports what is left, and empties them. */
void repeats_end(struct repeats *repeats, struct decoder_process *process);
