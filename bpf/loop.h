/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Long loops, on kernels with and without bpf_loop(). */
#pragma once

#include "state.h"

/*
 * Defines name(), which calls step() until it returns non-zero, at most @limit times. The verifier
 * checks a global function once however often it is called, so loops of loops cost it little.
 * step() must be global too, and keeps its position in a cursor of the thread.
 */
#define DEFINE_LOOP(name, step, limit)                 \
	__noinline int name(void)                      \
	{                                              \
		for (int i = 0; i < (int)(limit); i++) \
			if (step())                    \
				return 1;              \
		return 0;                              \
	}

/* At most 65,536 steps. */
#define DEFINE_LONG_LOOP(name, step)         \
	DEFINE_LOOP(name##_inner, step, 256) \
	DEFINE_LOOP(name, name##_inner, 256)
