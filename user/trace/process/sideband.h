/* SPDX-License-Identifier: BSD-2-Clause */
/* perf's notices of every fork, exec and executable mapping, which keep the process table. */
#pragma once

#include "base/base.h"

/* Adds descriptors for each CPU to @epoll. Logs the cause of a failure. */
int sideband_open(int epoll);
/* Takes in all that has happened until now. */
void sideband_read(void);
/* When to read next even though no descriptor is ready, or FOREVER. */
uint64_t sideband_next_read(void);
/* How many notices the kernel has dropped so far. A CPU that came online counts as one. */
uint64_t sideband_lost(void);
/* Until the last probe is gone, this keeps the breakpoints out of translators. */
void sideband_close(void);
