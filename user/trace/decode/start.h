/* SPDX-License-Identifier: BSD-2-Clause */
/* Says who a process is. */
#pragma once

#include "trace/decode/decoder_process.h"

/* Emits `process.start`, unless that has been done. */
void start_announce(struct decoder_process *process);
