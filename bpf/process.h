/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Who a task is, and whether it is traced. */
#pragma once

#include "state.h"

#define PID_LEVEL_MAX 32
#define ANCESTORS_MAX 16

/* introduce.bpf.c. Makes the current thread's state if it is traced, and says who it is. */
int introduce_thread(int hit_a_probe);
/* Charges the current process's user for one more kind of error, if their share allows. */
int take_storm_share(void);
/* Gives back the state of a thread or process. Returns whether there was any. */
int forget_thread(__u32 kernel_tid);
int forget_process(__u32 kernel_pid);

/* process.bpf.c */
int current_cgroup_is_traced(void);
/* The number that the collector's namespace gives a task, or 0 if it gives none. */
int visible_task_id(__u64 task);
int launcher_role(__u64 task);

enum launcher_role {
	NO_LAUNCHER,
	STARTS_RANKS,
	STARTS_ANY_JOB,
};

#define visible_id(task) ((__u32)visible_task_id((__u64)(task)))
#define is_launcher(task) (launcher_role((__u64)(task)) != NO_LAUNCHER)

static __always_inline __u32 current_kernel_pid(void)
{
	return bpf_get_current_pid_tgid() >> 32;
}

static __always_inline struct task_struct *parent_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, real_parent, group_leader);
}

/* The current process's visible id if it is traced, and otherwise 0. */
static __always_inline __u32 traced_pid(void)
{
	__u32 pid = visible_id(BPF_CORE_READ(current_task(), group_leader));

	return settings.all_processes || bpf_map_lookup_elem(&targets, &pid) ? pid : 0;
}

static __always_inline bool forget(void *map, __u32 key)
{
	/* Looking first spares the bucket's lock, for the many that were never seen. */
	return bpf_map_lookup_elem(map, &key) && !bpf_map_delete_elem(map, &key);
}
