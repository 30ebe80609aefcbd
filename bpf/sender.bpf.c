// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Notes who sends a process the signal that is to end it. Nothing leaves the kernel here. */
#include "signals.h"

/* What the tracepoint has in place of a siginfo_t. */
#define FROM_CURRENT 0
#define FROM_KERNEL 1
#define RESULT_DELIVERED 0
/*
 * A launcher follows up with SIGKILL, and a handler may raise its signal again. The first counts.
 */
#define FIRST_SENDER_HOLDS (60000 * NS_PER_MS)

static __always_inline bool has_handler(struct task_struct *task, __u64 signal)
{
	struct sighand_struct *handlers = BPF_CORE_READ(task, sighand);
	struct k_sigaction *action =
		(void *)((__u64)handlers + bpf_core_field_offset(handlers->action) +
			 (signal - 1) * bpf_core_type_size(struct k_sigaction));

	return BPF_CORE_READ(action, sa.sa_handler);
}

/* For a timer or a terminal, the current task is only whoever was interrupted. */
static __always_inline bool is_from_current(__u64 info)
{
	struct signal_info head = {};

	if (info <= FROM_KERNEL)
		return info == FROM_CURRENT;
	bpf_probe_read_kernel(&head, sizeof(head), (void *)info);
	return head.code == SI_USER || head.code == SI_QUEUE || head.code == SI_TKILL;
}

static __always_inline bool current_is_ancestor_of(struct task_struct *task)
{
	for (int i = 0; i < ANCESTORS_MAX; i++) {
		task = parent_of(task);
		if ((__u32)BPF_CORE_READ(task, tgid) == current_kernel_pid())
			return true;
	}
	return false;
}

SEC("raw_tp/signal_generate")
int on_signal_sent(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *target = (void *)context->args[2], *leader;
	__u64 signal = (__u32)context->args[0];
	struct sender *earlier, sender = {};
	bool is_own, from_current;
	__u32 kernel_pid;

	if (!is_signal_in(signal, CRASH_SIGNALS | KILL_SIGNALS | OTHER_FATAL_SIGNALS) ||
	    (__u32)context->args[4] != RESULT_DELIVERED ||
	    (is_signal_in(signal, OTHER_FATAL_SIGNALS) && has_handler(target, signal)))
		return 0;
	kernel_pid = BPF_CORE_READ(target, tgid);
	is_own = kernel_pid == current_kernel_pid();
	if (is_own && is_signal_in(signal, CRASH_SIGNALS))
		return 0;
	from_current = is_from_current(context->args[1]);
	sender.time = bpf_ktime_get_ns();
	earlier = find_sender(kernel_pid, target);
	/* The OOM killer has a cause of its own, whatever came before. */
	if (earlier && sender.time - earlier->time < FIRST_SENDER_HOLDS &&
	    (from_current || signal != SIGKILL))
		return 0;

	leader = BPF_CORE_READ(current_task(), group_leader);
	sender.signal = signal;
	sender.tid = is_own ? visible_id(current_task()) : 0;
	sender.kind = SENDER_KERNEL;
	if (from_current) {
		sender.kind = is_own			     ? SENDER_SELF :
			      current_is_ancestor_of(target) ? SENDER_ANCESTOR :
							       SENDER_OTHER;
		sender.pid = visible_id(leader);
		BPF_CORE_READ_STR_INTO(&sender.comm, leader, comm);
	}
	BPF_CORE_READ_STR_INTO(&sender.target_comm, target, group_leader, comm);
	bpf_map_update_elem(&senders, &kernel_pid, &sender, BPF_ANY);
	return 0;
}
