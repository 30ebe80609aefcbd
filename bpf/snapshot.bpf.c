// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Gets at a thread that lives on, without stopping it. user/trace/kernel/task.c runs these. */
#include "registers.h"
#include "thread_pointer.h"

#define PF_EXITING 0x4

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct task_look);
} task_look SEC(".maps");

/* The thread whose folder in /proc the collector has open as @fd, or NULL. */
static __always_inline struct task_struct *task_of_folder(__u64 fd)
{
	struct file **files = BPF_CORE_READ(current_task(), files, fdt, fd), *file = NULL;
	struct proc_inode *folder = NULL;
	struct task_struct *task = NULL;
	struct pid *pid;

	bpf_probe_read_kernel(&file, sizeof(file), files + fd);
	folder = (void *)((__u64)BPF_CORE_READ(file, f_inode) -
			  bpf_core_field_offset(folder->vfs_inode));
	pid = BPF_CORE_READ(folder, pid);
	task = (void *)((__u64)BPF_CORE_READ(pid, tasks[0].first) -
			bpf_core_field_offset(task->pid_links));
	return pid && BPF_CORE_READ(task, thread_pid) == pid ? task : NULL;
}

/* Kernels differ in the size of this member. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Never attached: the collector runs it itself. Returns whether the thread is still there. */
SEC("raw_tp")
int look_at_task(struct bpf_raw_tracepoint_args *context)
{
	struct task_look *look = bpf_map_lookup_elem(&task_look, &(__u32){ 0 });
	struct task_struct *task = task_of_folder(context->args[0]);
	struct pt_regs regs;

	if (!look || !task)
		return false;
	look->switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	look->is_on_cpu = is_on_cpu(task);
	look->main_stack_end = BPF_CORE_READ(task, mm, start_stack);
	look->thread_pointer = thread_pointer_of(task);
	if (!read_registers(&regs, task))
		return false;
	copy_registers(look->registers.values, &regs);
	look->registers.ip = REG_IP(&regs);
	look->registers.sp = REG_SP(&regs);
	/* The kernel counts a switch before it takes the thread off its CPU. */
	look->is_on_cpu |= is_on_cpu(task);
	return look->main_stack_end != 0;
}

/* Elsewhere in the kernel, one of our own programs may be using the thread's state. */
__noinline int may_interrupt(__u64 ip)
{
	struct pt_regs regs;

	return read_registers(&regs, current_task()) &&
	       !(BPF_CORE_READ(current_task(), flags) & PF_EXITING) &&
	       (ip == REG_IP(&regs) || is_in_system_call(&regs));
}

/* Runs in a timer's interrupt of the one thread that the collector has opened an event on. */
SEC("perf_event")
int sample_task(struct pt_regs *interrupted)
{
	struct task_look *look = bpf_map_lookup_elem(&task_look, &(__u32){ 0 });
	struct thread_record *record;
	struct thread *thread;

	if (!look || !look->wants_sample || !may_interrupt(REG_IP(interrupted)))
		return 0;
	thread = begin_capture();
	if (!thread)
		return 0;
	send_stack_at(thread, &thread->registers);
	record = new_record(thread, struct thread_record, RECORD_THREAD);
	record->trigger = look->trigger;
	record->state = THREAD_RUNNING;
	look->wants_sample = !try_send(record, sizeof(*record), SHARE_EVIDENCE, CAN_WAIT);
	return 0;
}
