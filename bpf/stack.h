/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Takes all that the collector needs to unwind a thread, which may be dead by then. */
#pragma once

#include "python.h"

/* stack.bpf.c. Expects the registers in the thread's scratch memory. It never sleeps. */
int send_c_stack(void);

/* The same with Python's frames. It takes four of the eight frames that the verifier allows. */
static __always_inline void send_saved_stack(void)
{
	send_c_stack();
	send_python_frames();
}

static __always_inline bool stack_wanted(bool by_default)
{
	return settings.stacks == STACKS_ALL || (settings.stacks == STACKS_DEFAULT && by_default);
}

/* @callee is 0, or in a return probe the function that returned. */
static __always_inline void save_registers(struct thread *thread, struct pt_regs *regs,
					   __u64 callee)
{
	struct registers *saved = (void *)thread->scratch;

	__builtin_memset(thread->scratch, 0, sizeof(*saved));
	copy_registers(saved->values, regs);
	saved->ip = thread->ip;
	saved->sp = thread->sp;
	saved->callee = callee;
}

/* Overwrites the scratch memory. */
static __noinline __unused void send_stack(struct thread *thread, struct pt_regs *regs,
					   __u64 callee)
{
	save_registers(thread, regs, callee);
	send_saved_stack();
}
