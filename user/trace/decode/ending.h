/* SPDX-License-Identifier: BSD-2-Clause */
/* How a process ends: its crash, the stacks of a kill, and its exit. For the decoder's thread. */
#pragma once

#include "ending_records.h"
#include "trace/decode/hit.h"

/* For a RECORD_FAULT or RECORD_ENDING. */
void ending_decode(const struct hit *hit);
/* Emits all that was held back, and then `process.exit`. */
void ending_exit(struct decoder_process *process, const struct exit_record *record);
void ending_free(struct ending *ending);
