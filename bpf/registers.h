/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Takes the stack of a thread that has hit no probe, from the registers that the kernel has saved.
 */
#pragma once

#include "process.h"
#include "stack.h"

/* They lie at the same place in every kernel stack. */
static __always_inline bool read_registers(struct pt_regs *to, struct task_struct *task)
{
	__u64 offset = settings.registers_offset, address;
	long own;

	if (settings.task_registers) {
		own = bpf_task_pt_regs(bpf_get_current_task_btf());
		/* The verifier allows no arithmetic on the pointer itself. */
		bpf_probe_read_kernel(&address, sizeof(address), &own);
		offset = address - (__u64)BPF_CORE_READ(current_task(), stack);
	}
	return !bpf_probe_read_kernel(to, sizeof(*to), BPF_CORE_READ(task, stack) + offset);
}

/* The counterpart of begin_entry(). Returns NULL if the thread is not traced. */
static __always_inline struct thread *begin_capture(void)
{
	struct thread *thread;

	introduce_thread(false);
	thread = current_thread();
	if (!thread || !read_registers(&thread->registers, current_task()))
		return NULL;
	thread->head.time = bpf_ktime_get_ns();
	thread->head.library = thread->head.runtime = thread->head.op = 0;
	bpf_get_current_comm(thread->head.comm, sizeof(thread->head.comm));
	thread->share = SHARE_EVIDENCE;
	return thread;
}

static __always_inline void send_stack_at(struct thread *thread, struct pt_regs *regs)
{
	thread->ip = REG_IP(regs);
	thread->sp = REG_SP(regs);
	save_registers(thread, regs, 0);
	send_saved_stack();
}
