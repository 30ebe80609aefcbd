// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Gives a thread and its process their state, and tells the collector who the process is. */
#include "loop.h"
#include "process.h"
#include "ring.h"

enum table {
	TABLE_THREADS,
	TABLE_PROCESSES,
	TABLE_STORMS,
	TABLE_COUNT
};

struct usage {
	__u64 entries[TABLE_COUNT];
};

static const struct thread new_thread;
static struct usage total_usage;

HASH_MAP(__u32, struct usage, 4096) usage_by_user SEC(".maps");

/* While the environment is searched, this is in the scratch memory. */
struct environment_search {
	__u64 found[VARIABLE_MAX]; /* where the value of each launcher's variable is */
	__u64 variable, at, end; /* a long variable takes several steps */
	__u64 text[SCRATCH_SIZE / 8 - VARIABLE_MAX - 3];
};

static __always_inline bool is_variable(const __u64 *text, __u32 index)
{
	for (int word = 0; word < VARIABLE_PREFIX_WORDS; word++)
		if ((text[word] & settings.variables[index].mask[word]) !=
		    settings.variables[index].text[word])
			return false;
	return settings.variables[index].size;
}

__noinline int search_next_variable(void)
{
	struct thread *thread = current_thread();
	struct environment_search *search;
	long size;

	if (!thread)
		return 1;
	search = (void *)thread->scratch;
	size = bpf_probe_read_user_str(search->text, sizeof(search->text), (void *)search->at);
	if (size <= 0 || search->at >= search->end)
		return 1;
	for (__u32 i = 0; i < VARIABLE_MAX && search->at == search->variable; i++)
		if (is_variable(search->text, i) && !search->found[i])
			search->found[i] = search->at + settings.variables[i].size;
	if (size == sizeof(search->text))
		search->at += size - 1;
	else
		search->variable = search->at += size;
	return 0;
}

DEFINE_LONG_LOOP(search_environment, search_next_variable)

static __always_inline void find_launchers(struct probed_process *process,
					   struct process_facts *facts)
{
	struct task_struct *ancestor = parent_of(current_task());

	facts->parent = visible_id(ancestor);
	facts->launcher = 0;
	process->launchers[0] = process->launchers[1] = 0;
	for (int i = 0; i < ANCESTORS_MAX; i++, ancestor = parent_of(ancestor)) {
		if (!is_launcher(ancestor))
			continue;
		if (process->launchers[0]) {
			process->launchers[1] = BPF_CORE_READ(ancestor, tgid);
			break;
		}
		process->launchers[0] = BPF_CORE_READ(ancestor, tgid);
		facts->launcher = visible_id(ancestor);
		BPF_CORE_READ_STR_INTO(&facts->launcher_comm, ancestor, comm);
	}
}

static __always_inline void read_command(struct process_facts *facts, struct mm_struct *mm)
{
	__u64 start = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - start;

	facts->command_size = size;
	barrier_var(size);
	if (size > sizeof(facts->command))
		size = sizeof(facts->command);
	if (bpf_probe_read_user(facts->command, size, (void *)start))
		facts->command_size = 0;
}

static __always_inline void read_facts(struct process_facts *facts, const __u64 *variables)
{
	struct task_struct *task = current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *own = (void *)((__u64)pid + bpf_core_field_offset(pid->numbers) +
				    BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid));

	facts->namespaces[NAMESPACE_MOUNT] = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	facts->namespaces[NAMESPACE_PID] = BPF_CORE_READ(own, ns, ns.inum);
	facts->namespaces[NAMESPACE_USER] = BPF_CORE_READ(task, cred, user_ns, ns.inum);
	BPF_CORE_READ_STR_INTO(&facts->comm, task, group_leader, comm);
	bpf_probe_read_kernel_str(facts->cgroup, sizeof(facts->cgroup),
				  BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));
	for (int i = 0; i < VARIABLE_MAX; i++)
		if (!variables[i] || bpf_probe_read_user_str(facts->variables[i], VARIABLE_SIZE,
							     (void *)variables[i]) < 0)
			facts->variables[i][0] = '\0';
}

/* Taken here, because /proc forgets a failing rank within a millisecond. */
__noinline int introduce_process(int hit_a_probe)
{
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	struct probed_process *process = current_process();
	struct thread *thread = current_thread();
	struct environment_search *search;
	struct process_record *record;

	if (!process || !thread || !fits_share(ring_used() + sizeof(*record), SHARE_EVIDENCE))
		return false;
	search = (void *)thread->scratch;
	__builtin_memset(search->found, 0, sizeof(search->found));
	search->variable = search->at = BPF_CORE_READ(mm, env_start);
	search->end = BPF_CORE_READ(mm, env_end);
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
	record->hit_a_probe = hit_a_probe;
	read_facts(&record->facts, search->found);
	read_command(&record->facts, mm);
	find_launchers(process, &record->facts);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline void charge(__u32 user, const enum table table, __s64 entries)
{
	struct usage *usage = bpf_map_lookup_elem(&usage_by_user, &user);

	__sync_fetch_and_add(&total_usage.entries[table], entries);
	if (usage)
		__sync_fetch_and_add(&usage->entries[table], entries);
}

/*
 * The last quarter of a table is kept for those who have little of it. Users get more only while
 * they hold less than is free, and so can never take it all. A main thread counts as a process
 * does.
 */
static __always_inline bool has_share(__u32 user, const enum table table, bool is_main_thread)
{
	__s64 size = table == TABLE_STORMS ? STORM_TABLE_SIZE : TABLE_SIZE;
	__s64 free = size - (__s64)total_usage.entries[table];
	struct usage *usage = bpf_map_lookup_elem(&usage_by_user, &user);

	if (!usage)
		bpf_map_update_elem(&usage_by_user, &user, &(struct usage){}, BPF_NOEXIST);
	return !usage || free > size / 4 || (__s64)usage->entries[table] < free ||
	       (is_main_thread && free > size / 8);
}

/* Returns whether it is this call that has made the entry. */
static __always_inline bool add_entry(void *map, const void *key, __u32 user,
				      const enum table table)
{
	bool is_main_thread = (__u32)bpf_get_current_pid_tgid() == current_kernel_pid();

	/* All that a new process needs of the template is its zeros. */
	if (bpf_map_lookup_elem(map, key) ||
	    !has_share(user, table, table == TABLE_THREADS && is_main_thread) ||
	    bpf_map_update_elem(map, key, &new_thread, BPF_NOEXIST))
		return false;
	charge(user, table, 1);
	return true;
}

__noinline int introduce_thread(int hit_a_probe)
{
	__u32 pid = traced_pid(), user = bpf_get_current_uid_gid();
	struct probed_process *process;
	struct thread *thread;
	bool is_new;

	if (!pid)
		return 0;
	is_new = add_entry(&processes, &(__u32){ current_kernel_pid() }, user, TABLE_PROCESSES);
	process = current_process();
	if (process && is_new)
		process->owner = user;
	is_new = process &&
		 add_entry(&threads, &(__u64){ bpf_get_current_pid_tgid() }, user, TABLE_THREADS);
	thread = current_thread();
	if (!process || !thread) {
		count_loss(LOSS_STATE);
		return 0;
	}
	if (is_new)
		thread->owner = user;
	thread->head.pid = pid;
	thread->head.tid = visible_id(current_task());
	if (!process->since)
		process->since = bpf_ktime_get_ns();
	if (!process->introduced && introduce_process(hit_a_probe))
		process->introduced = true;
	thread->introduced = process->introduced;
	return 0;
}

__noinline int take_storm_share(void)
{
	struct probed_process *process = current_process();

	if (!process || !has_share(process->owner, TABLE_STORMS, false))
		return false;
	charge(process->owner, TABLE_STORMS, 1);
	__sync_fetch_and_add(&process->storm_shares, 1);
	return true;
}

__noinline int forget_thread(__u32 kernel_tid)
{
	__u64 ids = (__u64)current_kernel_pid() << 32 | kernel_tid;
	struct thread *thread = bpf_map_lookup_elem(&threads, &ids);

	if (!thread)
		return false;
	charge(thread->owner, TABLE_THREADS, -1);
	bpf_map_delete_elem(&threads, &ids);
	return true;
}

__noinline int forget_process(__u32 kernel_pid)
{
	struct probed_process *process = bpf_map_lookup_elem(&processes, &kernel_pid);
	__u32 owner = process ? process->owner : 0;
	__s64 storm_shares = process ? process->storm_shares : 0;

	/* Two threads may each find that they are the last. */
	if (!process || bpf_map_delete_elem(&processes, &kernel_pid))
		return false;
	charge(owner, TABLE_PROCESSES, -1);
	charge(owner, TABLE_STORMS, -storm_shares);
	return true;
}
