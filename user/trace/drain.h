/* SPDX-License-Identifier: BSD-2-Clause */
/* Moves records from the kernel's ring to the decoder's queue. For the main thread. */
#pragma once

#include "trace/decode/decoder.h"

/* Adds the ring to @epoll. Logs the cause of a failure. */
int drain_open(struct decoder *decoder, int epoll);
/* Returns false if it has left some, because there are very many or the queue is full. */
bool drain_records(void);
/* Tells the decoder how far the draining has come, and what was lost. */
void drain_tick(void);
/* When that is due. */
uint64_t drain_next_tick(void);
void drain_close(void);
