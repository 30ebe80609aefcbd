/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* GPU faults, at the handlers that ROCr runs only when something has gone wrong. */
#pragma once

#include "hsa_queue.h"
#include "registers.h"
#include "signals.h"

/* In ROCr 5.2 to 7.2 a signal points to its event from word 7, and a queue to its own from 2. */
#define OBJECT_WORDS 32
#define OUT_OF_RESOURCES 0x1008

/* The inactive signal also asks for scratch memory, which is an error only if there is none. */
#define FIRMWARE_NEEDS_SCRATCH 0x401
#define FIRMWARE_ERRORS 0xe00001ee
/* The handler of memory faults runs for this one too, and knows more. */
#define DRIVER_MEMORY_VIOLATION 0x10
#define DRIVER_WAVE_ERRORS_BEFORE_IT 0xf

/* Arguments of hsa_queue_create(). The last takes the place of one that is of no use. */
#define QUEUE_CALLBACK 3
#define CREATED_QUEUE 4

static __always_inline __u64 eighth_argument(struct thread *thread __unused,
					     struct pt_regs *regs __unused)
{
#ifdef __TARGET_ARCH_x86
	return peek(thread->sp + 16);
#else
	return ((volatile struct pt_regs *)regs)->x[7];
#endif
}

static __always_inline void on_queue_created(struct thread *thread)
{
	struct hsa_callback_record *record;

	note_queue(peek(thread->args[CREATED_QUEUE]));
	record = new_record(thread, struct hsa_callback_record, HSA_RECORD_CALLBACK);
	record->callback = thread->args[QUEUE_CALLBACK];
	send(record, sizeof(*record), SHARE_EVIDENCE, record->callback ? WAKE_NOW : CAN_WAIT);
}

/* Its calls go seven deep, and with its caller that is all that a kernel allows. */
__noinline int report_fault(__u32 kind, __u64 queue, __u64 code, __u64 event)
{
	struct thread *thread = current_thread();
	struct hsa_fault_record *record;

	if (!thread)
		return 0;
	send_queues();
	record = new_record(thread, struct hsa_fault_record, HSA_RECORD_FAULT);
	record->kind = kind;
	record->queue = queue;
	record->code = code;
	if (event)
		bpf_probe_read_user(&record->event, sizeof(record->event), (void *)event);
	return send(record, sizeof(*record), SHARE_ALL, WAKE_NOW);
}

/* What try_abort() returns in the place of a queue. */
enum abort_search {
	GO_ON,
	NO_MORE_QUEUES,
	WAS_REPORTED
};

static __always_inline __u64 firmware_errors(__u64 queue)
{
	return peek(peek_member(queue, struct aql_queue, inactive_signal) + SIGNAL_VALUE);
}

static __always_inline bool has_aborted(__u64 queue, __u32 status)
{
	__u64 errors = is_wanted(queue, WANT_QUEUE) ? firmware_errors(queue) : 0;

	return errors & FIRMWARE_NEEDS_SCRATCH ? status == OUT_OF_RESOURCES :
						 (errors & FIRMWARE_ERRORS) != 0;
}

__noinline __u64 try_abort(__u32 slot, __u64 queue, __u32 status)
{
	struct thread *thread = current_thread();
	struct hsa_queue_slot *known = thread ? queue_slot(thread, slot) : NULL;

	if (!known)
		return NO_MORE_QUEUES;
	if (queue ? queue != known->address : !has_aborted(known->address, status))
		return GO_ON;
	if (known->abort_was_reported)
		return queue ? WAS_REPORTED : GO_ON;
	known->abort_was_reported = true;
	return known->address;
}

/*
 * An abort is seen at several places, and only the first gets its queue from this. Where that
 * place names no @queue, an inactive signal shows which has stopped, with the help of @status.
 */
__noinline __u64 claim_abort(__u64 queue, __u32 status)
{
	__u64 result = GO_ON;

	for (__u32 slot = 0; slot < QUEUES_MAX && result == GO_ON; slot++)
		result = try_abort(slot, queue, status);
	if (result == WAS_REPORTED)
		return 0;
	return result > WAS_REPORTED ? result : queue;
}

static __always_inline void check_queues(__u32 status)
{
	__u64 queue = claim_abort(0, status);

	if (queue)
		report_fault(FAULT_QUEUE_FIRMWARE, queue, firmware_errors(queue), 0);
}

static __always_inline void on_queue_exception(__u64 bits, __u64 object)
{
	__u64 queue;

	/* All bits are set when a queue is destroyed. */
	if (!bits || bits == -1ULL ||
	    (bits & (DRIVER_MEMORY_VIOLATION | DRIVER_WAVE_ERRORS_BEFORE_IT)) ==
		    DRIVER_MEMORY_VIOLATION)
		return;
	queue = search(object, OBJECT_WORDS, WANT_QUEUE);
	if (!queue || claim_abort(queue, 0))
		report_fault(FAULT_QUEUE_DRIVER, queue, bits, 0);
}

static __always_inline void on_fault(struct thread *thread, __u8 action)
{
	__u64 first = thread->args[0], second = thread->args[1];

	if (action == HSA_MEMORY_FAULT)
		report_fault(FAULT_MEMORY, 0, 0, search(second, OBJECT_WORDS, WANT_MEMORY_EVENT));
	else if (action == HSA_HARDWARE_FAULT)
		report_fault(FAULT_HARDWARE, 0, 0,
			     search(second, OBJECT_WORDS, WANT_HARDWARE_EVENT));
	else if (action == HSA_QUEUE_EXCEPTION)
		on_queue_exception(first, second);
	else if (action == HSA_STATUS_TEXT && (__u32)first)
		check_queues(first);
	else if (action == HSA_QUEUE_CALLBACK && is_wanted(second, WANT_QUEUE) &&
		 claim_abort(second, 0))
		report_fault(FAULT_QUEUE_STATUS, second, (__u32)first, 0);
}

/* The kernels go with the main thread's stack. An abort may be a queue's callback giving up. */
static __always_inline void on_ending_signal(__u32 signal)
{
	bool is_main = (__u32)bpf_get_current_pid_tgid() == current_kernel_pid();
	struct hsa_queue_key key = { is_main || signal == SIGABRT ? traced_pid() : 0, 0 };
	struct hsa_queue_slot *first = key.pid ? bpf_map_lookup_elem(&hsa_queues, &key) : NULL;
	struct thread *thread = first ? begin_capture() : NULL;

	if (!thread)
		return;
	thread->head.runtime = first->runtime;
	check_queues(0);
	if (signal != SIGABRT)
		send_queues();
}
