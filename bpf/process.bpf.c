// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Decides which processes are traced, and follows their forks and execs. */
#include "preemption.h"
#include "process.h"
#include "ring.h"
#include "slurm.h"

#define CGROUP_DEPTH_MAX 32

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct settings settings = {};
volatile bool stopped = false, dozing = false;

__noinline int visible_task_id(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	__u64 numbers = (__u64)pid + bpf_core_field_offset(pid->numbers);

	for (__u32 i = 0; i <= PID_LEVEL_MAX && i <= level; i++) {
		struct upid *number = (void *)(numbers + i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

__noinline int current_cgroup_is_traced(void)
{
	struct cgroup *cgroup = BPF_CORE_READ(current_task(), cgroups, dfl_cgrp);

	for (int i = 0; i < CGROUP_DEPTH_MAX && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

__noinline int launcher_role(__u64 task)
{
	__u64 name = 0;

	bpf_core_read(&name, sizeof(name), &((struct task_struct *)task)->comm);
	for (int i = 0; i < LAUNCHER_MAX && settings.launchers[i].mask; i++)
		if ((name & settings.launchers[i].mask) == settings.launchers[i].text)
			return settings.launchers[i].is_scheduler ? STARTS_ANY_JOB : STARTS_RANKS;
	return NO_LAUNCHER;
}

/* The parent gets here before the child can run, and unlike at the fork, cannot be preempted. */
SEC("raw_tp/sched_wakeup_new")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[0];
	bool yes = true;
	__u32 pid;

	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	pid = visible_id(child);
	if (!pid)
		return 0;
	/* The collector may have listed a process that had just died, and this is its number. */
	if (!traced_pid() && !current_is_slurm_step())
		bpf_map_delete_elem(&targets, &pid);
	else if (bpf_map_update_elem(&targets, &pid, &yes, BPF_ANY))
		count_loss(LOSS_STATE);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	__u32 former_tid = context->args[1];

	begin_handler(context, PASSAGE_EXEC);
	forget_thread(former_tid);
	forget_process(current_kernel_pid());
	return 0;
}
