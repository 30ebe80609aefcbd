/* SPDX-License-Identifier: BSD-2-Clause */
/* Words the evidence of a fault. */
#pragma once

#include "trace/decode/frames.h"

/* The `process.crash` that a RECORD_FAULT would be, without its stack. @stack may be NULL. */
struct event *crash_event(const struct hit *hit, const struct stack *stack);
