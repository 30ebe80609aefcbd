/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes the stacks of threads that live on, and hands the decoder the same records as a probe
 * would. Reading another process can block, so this has a thread of its own.
 */
#pragma once

#include "ending_records.h"
#include "trace/decode/hit.h"

/* For the decoder's thread. A RECORD_THREAD follows for each thread of the process. */
void snapshot_request(struct decoder_process *process, enum snapshot_trigger trigger);
/* Whether so much is still to be done that what is merely routine should wait. */
bool snapshot_is_behind(const struct decoder *decoder);
/* Writes to the eventfd once all that has been requested is in the ring or the decoder's queue. */
void snapshot_notify(struct decoder *decoder, int eventfd);
/* Drops what is left to do. If the thread is stuck, the decoder's `snapshots` stay set. */
void snapshot_stop(struct decoder *decoder);

/* Makes the `process.stack` of a thread. Without a @stack, it says so. */
struct event *snapshot_event(const struct hit *hit, const struct stack *stack,
			     enum snapshot_trigger trigger, enum thread_state state);
/* Adds what each runtime that the process maps knows of the thread. */
void snapshot_describe(const struct hit *hit, const struct stack *stack, bool is_alive,
		       struct value *fields);
