/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Notices that a job makes no progress. Equal stacks prove nothing, as a busy job is nearly always
 * in the same call. So now and then each thread is looked at, and a hardware breakpoint is set
 * where its call will return to. A job has stalled when some call has not returned for the whole
 * time, and no call of a runtime has. For the decoder's thread.
 */
#pragma once

#include "ending_records.h"
#include "trace/decode/frames.h"

/* For a RECORD_THREAD that was taken only as a sample. */
void stall_note_sample(const struct hit *hit);
/* How long the process's job has stalled, or 0. */
uint64_t stall_duration(const struct hit *hit);
/* Has the process watched, unless it is already. */
void stall_watch(struct decoder_process *process);
/* All records from before @time have been decoded. */
void stall_tick(struct decoder *decoder, uint64_t time);
/* The process has ended, or with a NULL @exit is not followed any further. */
void stall_forget(struct decoder_process *process, const struct exit_record *exit);
