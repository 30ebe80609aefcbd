// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Decides which processes are traced, follows their forks and exits, and introduces each. */
#include "loop.h"
#include "probe.h"

#define PID_LEVEL_MAX 32
#define CGROUP_DEPTH_MAX 32

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct settings settings = {};
volatile bool stopped = false, dozing = false;

static const struct thread new_thread;

/* The number that the collector's namespace gives @task, or 0 if it gives none. */
static __noinline __u32 visible_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	__u64 numbers = (__u64)pid + bpf_core_field_offset(pid->numbers);

	for (__u32 i = 0; i <= PID_LEVEL_MAX && i <= level; i++) {
		struct upid *number = (void *)(numbers + i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* The current process's visible id if it is traced, and otherwise 0. */
static __always_inline __u32 traced_pid(void)
{
	__u32 pid = visible_id(BPF_CORE_READ(current_task(), group_leader));

	return settings.all_processes || bpf_map_lookup_elem(&targets, &pid) ? pid : 0;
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

/* Which launcher's variable starts with @text, or VARIABLE_MAX. */
static __always_inline __u32 match_variable(const __u64 *text)
{
	for (__u32 i = 0; i < VARIABLE_MAX; i++) {
		__u64 difference = 0;

		for (int word = 0; word < VARIABLE_PREFIX_WORDS; word++)
			difference |= (text[word] & settings.variables[i].mask[word]) ^
				      settings.variables[i].text[word];
		if (!difference && settings.variables[i].mask[0])
			return i;
	}
	return VARIABLE_MAX;
}

/* While the environment is searched: where each launcher's variable is, and the text at hand. */
struct environment_search {
	__u64 found[VARIABLE_MAX];
	__u64 text[SCRATCH_SIZE / 8 - VARIABLE_MAX];
};

__noinline int search_next_variable(void)
{
	struct thread *thread = current_thread();
	struct environment_search *search;
	struct cursor *cursor;
	__u32 index;
	long size;

	if (!thread || thread->cursor.at >= thread->cursor.end)
		return 1;
	cursor = &thread->cursor;
	search = (void *)thread->scratch;
	size = bpf_probe_read_user_str(search->text, sizeof(search->text), (void *)cursor->at);
	if (size <= 0)
		return 1;
	index = match_variable(search->text);
	/* base is where the variable began; a long one takes several steps. */
	if (cursor->at == cursor->base && index < VARIABLE_MAX && !search->found[index])
		search->found[index] = cursor->at;
	if (size == sizeof(search->text))
		cursor->at += size - 1;
	else
		cursor->base = cursor->at += size;
	return 0;
}

DEFINE_LONG_LOOP(search_environment, search_next_variable)

static __always_inline void read_facts(struct process_facts *facts, const __u64 *variables)
{
	struct task_struct *task = current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *own = (void *)((__u64)pid + bpf_core_field_offset(pid->numbers) +
				    BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid));

	facts->namespaces[NAMESPACE_MOUNT] = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	facts->namespaces[NAMESPACE_PID] = BPF_CORE_READ(own, ns, ns.inum);
	facts->namespaces[NAMESPACE_USER] = BPF_CORE_READ(task, cred, user_ns, ns.inum);
	bpf_probe_read_kernel_str(facts->cgroup, sizeof(facts->cgroup),
				  BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));
	for (int i = 0; i < VARIABLE_MAX; i++)
		if (!variables[i] || bpf_probe_read_user_str(facts->variables[i], VARIABLE_SIZE,
							     (void *)variables[i]) < 0)
			facts->variables[i][0] = '\0';
}

/* Taken here, because /proc forgets a failing rank within a millisecond. */
static __always_inline bool introduce_process(struct thread *thread)
{
	struct environment_search *search = (void *)thread->scratch;
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	struct process_record *record;

	if (!fits_share(ring_used() + sizeof(*record), SHARE_EVIDENCE))
		return false;
	__builtin_memset(search->found, 0, sizeof(search->found));
	thread->cursor.base = thread->cursor.at = BPF_CORE_READ(mm, env_start);
	thread->cursor.end = BPF_CORE_READ(mm, env_end);
	search_environment();

	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return false;
	record->head = thread->head;
	record->head.kind = RECORD_PROCESS;
	record->head.time = bpf_ktime_get_ns();
	bpf_get_current_comm(record->head.comm, sizeof(record->head.comm));
	record->uid = bpf_get_current_uid_gid();
	record->gid = bpf_get_current_uid_gid() >> 32;
	read_facts(&record->facts, search->found);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

__noinline int introduce_thread(void)
{
	__u32 kernel_tid = bpf_get_current_pid_tgid(),
	      kernel_pid = bpf_get_current_pid_tgid() >> 32;
	__u32 pid = traced_pid();
	struct probed_process *process;
	struct thread *thread;

	if (!pid)
		return 0;
	/* All that a new process needs of the template is its zeros. */
	bpf_map_update_elem(&processes, &kernel_pid, &new_thread, BPF_NOEXIST);
	process = current_process();
	if (process)
		bpf_map_update_elem(&threads, &kernel_tid, &new_thread, BPF_NOEXIST);
	thread = current_thread();
	if (!process || !thread) {
		count_loss(LOSS_STATE);
		return 0;
	}
	thread->head.pid = pid;
	thread->head.tid = visible_id(current_task());
	if (!process->since)
		process->since = bpf_ktime_get_ns();
	if (!process->introduced && introduce_process(thread))
		process->introduced = true;
	thread->introduced = process->introduced;
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];
	bool yes = true;
	__u32 pid;

	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	pid = visible_id(child);
	if (!pid)
		return 0;
	/* The collector may have listed a process that had just died, and this is its number. */
	if (!traced_pid())
		bpf_map_delete_elem(&targets, &pid);
	else if (bpf_map_update_elem(&targets, &pid, &yes, BPF_ANY))
		count_loss(LOSS_STATE);
	return 0;
}

static __always_inline bool forget(void *map, __u32 key)
{
	/* Looking first spares the bucket's lock, for the many that were never seen. */
	return bpf_map_lookup_elem(map, &key) && !bpf_map_delete_elem(map, &key);
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	__u32 former_tid = context->args[1];

	forget(&threads, former_tid);
	forget(&processes, bpf_get_current_pid_tgid() >> 32);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context __unused)
{
	struct task_struct *task = current_task();
	struct exit_record record = {};
	bool hit_a_probe;

	forget(&threads, bpf_get_current_pid_tgid());
	if (BPF_CORE_READ(task, signal, live.counter))
		return 0;
	hit_a_probe = forget(&processes, bpf_get_current_pid_tgid() >> 32);
	record.head.pid = record.head.tid = traced_pid();
	if (!record.head.pid || stopped)
		return 0;
	record.head.kind = RECORD_EXIT;
	record.head.time = bpf_ktime_get_ns();
	BPF_CORE_READ_STR_INTO(&record.head.comm, task, group_leader, comm);
	record.status =
		BPF_CORE_READ(task, signal, group_exit_code) ?: BPF_CORE_READ(task, exit_code);
	if (!try_send(&record, sizeof(record), SHARE_ALL, CAN_WAIT) && hit_a_probe)
		count_loss(LOSS_RING);
	/* Last, as the collector stops when no target is left. */
	forget(&targets, record.head.pid);
	return 0;
}
