/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Follows the list of loaded code objects that ROCr keeps for debuggers. ROCr calls r_brk before
 * and after each change, under its lock, whoever asked for the change.
 */
#pragma once

#include "hsa_load.h"

#define NODES_PER_BLOB 64
/* The collector fetches any further ones from the process. */
#define UNSEEN_LOADS_MAX 8

/* The process's private memory, which spares each freeze a walk of the whole list. */
struct list_tail {
	__u64 list, node;
};

static __always_inline __u64 next_node(__u64 node)
{
	return peek(node + __builtin_offsetof(struct debug_node, next));
}

/* Moves the walk along the list. Returns the node that it has left, or 0 at the end. */
static __always_inline __u64 take_node(struct thread *thread)
{
	struct list_walk *walk = thread ? &hsa_of(thread)->walk : NULL;

	if (!walk || !walk->next)
		return 0;
	walk->latest = walk->next;
	walk->next = next_node(walk->latest);
	walk->taken++;
	return walk->latest;
}

__noinline int skip_node(void)
{
	return !take_node(current_thread());
}

DEFINE_LONG_LOOP(skip_nodes, skip_node)

__noinline int report_added_node(void)
{
	struct thread *thread = current_thread();
	__u64 node = take_node(thread);
	struct hsa_list_record *record;

	if (!node)
		return 1;
	send_text(peek(node + __builtin_offsetof(struct debug_node, uri)));
	record = new_record(thread, struct hsa_list_record, HSA_RECORD_ADDED);
	record->node = node;
	record->delta = peek(node);
	record->executable = hsa_of(thread)->executable;
	send(record, sizeof(*record), SHARE_ALL, WAKE_NOW);
	return 0;
}

DEFINE_LONG_LOOP(report_added_nodes, report_added_node)

__noinline int list_remaining_node(void)
{
	struct thread *thread = current_thread();
	__u64 node = take_node(thread), index, place;

	if (!node)
		return 1;
	index = hsa_of(thread)->walk.taken - 1;
	place = index % NODES_PER_BLOB;
	thread->scratch[place] = node;
	if (place == NODES_PER_BLOB - 1 || !hsa_of(thread)->walk.next)
		send_scratch(BLOB_DATA, (index - place) * sizeof(node), (place + 1) * sizeof(node));
	return 0;
}

DEFINE_LONG_LOOP(list_remaining_nodes, list_remaining_node)

static __always_inline void start_walk(struct thread *thread, __u64 node)
{
	hsa_of(thread)->walk = (struct list_walk){ .next = node };
}

static __always_inline void report_remaining(struct thread *thread, __u64 first, __u64 destroyed)
{
	struct hsa_list_record *record;

	start_walk(thread, first);
	list_remaining_nodes();
	record = new_record(thread, struct hsa_list_record, HSA_RECORD_REMAINING);
	record->executable = destroyed;
	record->remaining = hsa_of(thread)->walk.taken;
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
}

static __always_inline __u64 executable_being_changed(struct thread *thread)
{
	struct call *call = unwind_calls(thread, thread->sp);
	__u8 action = shape_of_call(call).action;

	return action == HSA_FREEZE || action == HSA_DESTROY ? call->args[0] : 0;
}

static __always_inline void on_debug_break(struct thread *thread, struct site *site,
					   struct pt_regs *regs)
{
	__u64 address = data_address(thread, site, ((struct hsa_layout *)site->params)->r_debug);
	struct hsa_thread *own = hsa_of(thread);
	struct probed_process *process = current_process();
	struct hsa_list_record *record;
	struct reported_key key;
	struct debug_list list;
	struct list_tail *tail;
	__u64 state = own->list_state, first, node;

	if (!process || !read_memory(&list, sizeof(list), address))
		return;
	tail = private_of(process, thread);
	own->list_state = list.state;
	own->executable = executable_being_changed(thread);
	key = reported_key(own->executable);

	if (list.state == DEBUG_ADD) {
		/* hsa_shut_down() empties the list without a call. */
		if (!list.first)
			report_remaining(thread, 0, 0);
		start_walk(thread, list.first && tail->list == address ? tail->node : list.first);
		skip_nodes();
		*tail = (struct list_tail){ address, own->walk.latest };
	} else if (list.state == DEBUG_CONSISTENT && state == DEBUG_ADD) {
		if (stack_wanted(true))
			send_stack(thread, regs, 0);
		first = tail->node ? next_node(tail->node) : list.first;
		node = was_reported(own->executable) ? 0 : first;
		for (int i = 0; i < UNSEEN_LOADS_MAX && node; i++, node = next_node(node))
			report_unseen_load(node, own->executable);
		start_walk(thread, first);
		report_added_nodes();
		tail->node = own->walk.latest ?: tail->node;
		tail->list = tail->node ? address : 0;
		note_reported(own->executable);
	} else if (list.state == DEBUG_CONSISTENT && state == DEBUG_DELETE) {
		tail->list = 0;
		if (bpf_map_delete_elem(&hsa_reported, &key)) {
			report_remaining(thread, list.first, own->executable);
			return;
		}
		record = new_record(thread, struct hsa_list_record, HSA_RECORD_DESTROYED);
		record->executable = own->executable;
		send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
	}
}
