/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts a hit's Python frames among its C frames. For the decoder's thread. */
#pragma once

#include "trace/decode/frames.h"

/* The new frames' texts are kept in @texts. Also marks what belongs to the interpreter. */
void python_merge(const struct hit *hit, struct stack *stack, struct buf *texts);
