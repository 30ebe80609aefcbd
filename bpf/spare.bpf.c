// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/*
 * From Linux 7.0 a thread can be preempted inside a tracepoint's program. Until it runs again, the
 * kernel skips that program for every other thread on its CPU. So spares are attached behind
 * on_exec() and on_exit(), and the first that the kernel lets in jumps to a handler that was
 * skipped. A tail call is not subject to the rule.
 */
#include "preemption.h"

/* No two execs or exits have the same. */
struct passage {
	__u64 start_time, execs;
	__u32 kernel_tid, kind;
};

LRU_MAP(struct passage, bool, TABLE_SIZE) spare_passages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, PASSAGE_KINDS);
	__type(key, __u32);
	__type(value, __u32);
} spare_handlers SEC(".maps");

/* The kernel counts the skips, so the collector can tell how many were not made up for. */
volatile __u64 made_up_for = 0;

static __always_inline struct passage current_passage(enum passage_kind kind)
{
	struct task_struct *task = current_task();

	return (struct passage){ BPF_CORE_READ(task, start_time), BPF_CORE_READ(task, self_exec_id),
				 bpf_get_current_pid_tgid(), kind };
}

__noinline int dismiss_spares(__u32 kind)
{
	struct passage passage;

	if (!settings.has_spares)
		return 0;
	passage = current_passage(kind);
	return bpf_map_update_elem(&spare_passages, &passage, &(bool){ true }, BPF_ANY);
}

static __always_inline int take_over(void *context, enum passage_kind kind)
{
	struct passage passage = current_passage(kind);

	if (stopped || bpf_map_lookup_elem(&spare_passages, &passage))
		return 0;
	__sync_fetch_and_add(&made_up_for, 1);
	bpf_tail_call(context, &spare_handlers, kind);
	__sync_fetch_and_add(&made_up_for, -1);
	return 0;
}

#define SPARE(event, kind, number)                  \
	SEC("raw_tp/sched_process_" #event)         \
	int spare_##event##_##number(void *context) \
	{                                           \
		return take_over(context, kind);    \
	}

/* Each allows for one more preempted thread on a CPU. An exit takes far longer than an exec. */
SPARE(exec, PASSAGE_EXEC, 1)
SPARE(exec, PASSAGE_EXEC, 2)
SPARE(exec, PASSAGE_EXEC, 3)
SPARE(exit, PASSAGE_EXIT, 1)
SPARE(exit, PASSAGE_EXIT, 2)
SPARE(exit, PASSAGE_EXIT, 3)
SPARE(exit, PASSAGE_EXIT, 4)
SPARE(exit, PASSAGE_EXIT, 5)
SPARE(exit, PASSAGE_EXIT, 6)
SPARE(exit, PASSAGE_EXIT, 7)
