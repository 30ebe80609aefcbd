/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells the user's frames from those of a traced runtime, a language binding, an interpreter, a
 * language's own library, or a signal handler that only ends the program.
 */
#pragma once

#include "trace/decode/frames.h"

/* Marks the frames that are not the user's, and sets the stack's caller. */
void caller_find(const struct hit *hit, struct stack *stack);
