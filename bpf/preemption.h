/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What a program needs if a second thread can enter it on the same CPU. */
#pragma once

#include "state.h"

/*
 * From Linux 6.13 a program gets one stack for each CPU, even if it can sleep or be preempted. Two
 * threads then overwrite each other's pointers, which can crash the kernel. A program that contains
 * a tail call stays on its thread's stack, even if the verifier drops it as dead.
 */
static __always_inline void stay_on_thread_stack(void *context)
{
	static const volatile bool never;

	if (never)
		bpf_tail_call(context, NULL, 0);
}

/* spare.bpf.c. Tells the spares that the current thread's exec or exit is taken care of. */
int dismiss_spares(__u32 kind);

static __always_inline void begin_handler(void *context, enum passage_kind kind)
{
	stay_on_thread_stack(context);
	dismiss_spares(kind);
}
