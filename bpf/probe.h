/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* How every runtime's programs begin: who hit which probe, and which call is returning. */
#pragma once

#include "preemption.h"
#include "process.h"
#include "stack.h"

/*
 * Each runtime has one program for entries and one for returns, and tells its probes apart by the
 * site. That keeps the links few, as the kernel takes about 100 ms to remove each.
 */
#define PROBE(name)                                                   \
	static __always_inline int name##_body(struct pt_regs *regs); \
	SEC("uprobe") int name(struct pt_regs *regs)                  \
	{                                                             \
		stay_on_thread_stack(regs);                           \
		return name##_body(regs);                             \
	}                                                             \
	static __always_inline int name##_body(struct pt_regs *regs)

static __always_inline void begin_hit(struct thread *thread, struct pt_regs *regs, bool may_send)
{
	thread->head.time = bpf_ktime_get_ns();
	if (may_send)
		bpf_get_current_comm(thread->head.comm, sizeof(thread->head.comm));
	thread->ip = REG_IP(regs);
	thread->sp = REG_SP(regs);
	thread->share = SHARE_EVIDENCE;
}

/* Returns NULL if the thread is not traced. */
static __always_inline struct thread *begin_entry(struct pt_regs *regs, struct site *site)
{
	struct thread *thread = current_thread();

	if (stopped || !site || (settings.cgroup && !current_cgroup_is_traced()))
		return NULL;
	if (!thread || !thread->introduced) {
		introduce_thread(true);
		thread = current_thread();
		if (!thread)
			return NULL;
	}
	begin_hit(thread, regs, site->returns == RETURN_UNSEEN);
	thread->ip -= site->skipped;
	thread->sp += site->pushed;
	thread->head.library = site->library;
	thread->head.runtime = site->runtime;
	thread->head.op = site->op;
	copy_arguments(thread->args, regs);
	return thread;
}

static __always_inline struct call *innermost_call(struct thread *thread)
{
	__u64 index = thread->depth - 1;

	return in_bounds(index, CALL_DEPTH_MAX) ? &thread->calls[index] : NULL;
}

/* Forgets the calls below @sp, which a longjmp or an exception has left. */
static __always_inline struct call *unwind_calls(struct thread *thread, __u64 sp)
{
	struct call *call;

	for (int i = 0; i < CALL_DEPTH_MAX; i++) {
		call = innermost_call(thread);
		if (!call || call->sp >= sp)
			return call;
		thread->depth--;
	}
	return NULL;
}

/* Keeps the current hit for begin_return(). */
static __always_inline void await_return(struct thread *thread, struct site *site)
{
	struct call *call = unwind_calls(thread, thread->sp);

	/* The same call at the same depth again: the earlier one is over. */
	if (!call || call->sp != thread->sp || call->function != thread->ip)
		thread->depth++;
	call = innermost_call(thread);
	if (!call) {
		thread->depth--;
		count_loss(LOSS_STATE);
		return;
	}
	call->sp = thread->sp;
	call->time = thread->head.time;
	call->function = thread->ip;
	call->param = site->params[0];
	call->library = site->library;
	call->runtime = site->runtime;
	call->returns = site->returns;
	call->reported = false;
	call->op = site->op;
	__builtin_memcpy(call->args, thread->args, sizeof(call->args));
}

/* For a return probe, or a probe on a return instruction. Restores the call's arguments. */
static __always_inline struct call *begin_return(struct thread *thread, struct pt_regs *regs)
{
	struct call *call;

	if (stopped || !thread)
		return NULL;
	begin_hit(thread, regs, true);
	call = unwind_calls(thread, thread->sp - RETURN_POPS);
	if (!call || call->sp > thread->sp)
		return NULL;
	thread->depth--;
	thread->head.library = call->library;
	thread->head.runtime = call->runtime;
	thread->head.op = call->op;
	__builtin_memcpy(thread->args, call->args, sizeof(call->args));
	return call;
}

/* The callee for send_stack(). A probe on a return instruction is still inside its function. */
static __always_inline __u64 returned_from(const struct call *call)
{
	return call && call->returns == RETURN_PROBED ? call->function : 0;
}

/* @number counts from 1. */
static __always_inline __u64 argument(struct thread *thread, __u64 number)
{
	__u64 index = number - 1;

	return in_bounds(index, ARGUMENT_MAX) ? thread->args[index] : 0;
}
