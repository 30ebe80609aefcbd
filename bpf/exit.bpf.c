// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Follows threads out, and reports the end of a process behind all its other records. */
#include "ending.h"
#include "preemption.h"
#include "registers.h"

#define SIGNAL_GROUP_EXIT 0x4
#define PF_SIGNALED 0x400

/* Processes whose call of exit() has been dealt with, while they still have other threads. */
LRU_MAP(__u32, bool, TABLE_SIZE) exits_taken SEC(".maps");

/* The status that a thread has given exit(), or -1 if the process goes on or dies of a signal. */
static __always_inline int exit_status(__u32 own_status)
{
	struct signal_struct *group = BPF_CORE_READ(current_task(), signal);
	__u32 status = own_status;

	/* Before Linux 5.17, the exit of a process's only thread is no group exit. */
	if (BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT)
		status = BPF_CORE_READ(group, group_exit_code);
	else if (BPF_CORE_READ(group, nr_threads) > 1)
		return -1;
	return STATUS_SIGNAL(status) ? -1 : (int)status;
}

/* The others are killed, unless they were just ending by themselves. */
static __always_inline bool has_called_exit(__u32 own_status)
{
	return exit_status(own_status) == (int)own_status &&
	       !(BPF_CORE_READ(current_task(), flags) & PF_SIGNALED);
}

static __always_inline void send_exit_stack(__u32 status)
{
	struct task_struct *task = current_task();

	/* A rank's script that ends well without its program leaves the others in MPI_Init. */
	if (BPF_CORE_READ(task, mm) &&
	    is_of_interest(status || launcher_role((__u64)parent_of(task)) == STARTS_RANKS))
		send_ending(ENDING_EXIT, 0, (__s32)status, 0);
}

/* Before Linux 6.16 the memory is gone by the time of the tracepoint below. */
SEC("kprobe")
int on_do_exit(struct pt_regs *regs)
{
	__u64 args[ARGUMENT_MAX];

	copy_arguments(args, regs);
	if (has_called_exit(args[0]))
		send_exit_stack(args[0]);
	return 0;
}

static __always_inline void copy_sender(struct sender *to, __u32 kernel_pid)
{
	struct sender *sender = kernel_pid ? find_sender(kernel_pid, current_task()) : NULL;

	if (sender)
		*to = *sender;
}

__noinline int send_exit(void)
{
	struct probed_process *process = current_process();
	struct task_struct *task = current_task();
	struct exit_record record = {};
	bool has_state;

	for (int i = 0; i < LAUNCHERS_WATCHED && process; i++)
		copy_sender(&record.launcher_senders[i], process->launchers[i]);
	has_state = forget_process(current_kernel_pid());
	record.head.pid = record.head.tid = traced_pid();
	if (!record.head.pid || stopped)
		return 0;
	record.head.kind = RECORD_EXIT;
	record.head.time = bpf_ktime_get_ns();
	BPF_CORE_READ_STR_INTO(&record.head.comm, task, group_leader, comm);
	record.status =
		BPF_CORE_READ(task, signal, group_exit_code) ?: BPF_CORE_READ(task, exit_code);
	record.is_oom_victim = BPF_CORE_READ(task, signal, oom_mm);
	copy_sender(&record.sender, current_kernel_pid());
	has_state |= forget(&followed, record.head.pid);
	if (!try_send(&record, sizeof(record), SHARE_ALL, CAN_WAIT) && has_state)
		count_loss(LOSS_RING);
	/* Last, as the collector stops when no target is left. */
	forget(&targets, record.head.pid);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	__u32 status = BPF_CORE_READ(task, exit_code), pid = current_kernel_pid();
	bool takes_turns = settings.memory_at_exit && exit_status(status) >= 0;

	begin_handler(context, PASSAGE_EXIT);
	/*
	 * A thread no longer counts as live when it gets here, so the others can all be gone while
	 * the caller of exit() still sends its stack. The end is then left to it. The map's lock
	 * makes sure that one of the two sees the other.
	 */
	if (takes_turns && has_called_exit(status)) {
		send_exit_stack(status);
		takes_turns = BPF_CORE_READ(task, signal, nr_threads) > 1 &&
			      !bpf_map_update_elem(&exits_taken, &pid, &(bool){ true }, BPF_ANY);
	}
	forget_thread(bpf_get_current_pid_tgid());
	if (!BPF_CORE_READ(task, signal, live.counter) &&
	    !(takes_turns && bpf_map_delete_elem(&exits_taken, &pid)))
		send_exit();
	return 0;
}
