/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* HIP's refusals to use a module or a fat binary, and the errors that programs put into words. */
#pragma once

#include "hsa_search.h"
#include "storm.h"

/* In HIP 5.7 to 7.2, a FatBinaryInfo points to its bundle from one of its first words. */
#define FAT_BINARY_WORDS 16

/* What is wrong with a module is known only while it is there. @callee is as for send_stack(). */
static __always_inline struct hip_record *describe_refusal(struct thread *thread,
							   struct pt_regs *regs, __u64 callee,
							   __u8 action, __u64 bundle)
{
	if (stack_wanted(true))
		send_stack(thread, regs, callee);
	if (action == HIP_LOAD_FILE)
		send_text(thread->args[1]);
	if (action == HIP_LOAD_DATA)
		bundle = thread->args[1];
	if (bundle)
		send_memory(BLOB_DATA, bundle, 0, HSA_HEADER_SIZE);
	return new_record(thread, struct hip_record, HSA_RECORD_REFUSAL);
}

/* The call that is loading a module, if there is one. */
static __always_inline struct call *module_call(struct thread *thread)
{
	for (__u64 i = 0; i < CALL_DEPTH_MAX && i < thread->depth; i++) {
		struct call *call = &thread->calls[i];
		__u8 action = shape_of_call(call).action;

		if (call->runtime == thread->head.runtime &&
		    (action == HIP_LOAD_FILE || action == HIP_LOAD_DATA))
			return call;
	}
	return NULL;
}

/* HIP is about to abort, so no call will return the error. */
static __always_inline void on_fatal_refusal(struct thread *thread, struct pt_regs *regs)
{
	struct hip_record *record;
	struct call *call;

	unwind_calls(thread, thread->sp);
	call = module_call(thread);
	if (call && call->reported)
		return;
	if (call) {
		call->reported = true;
		thread->head.op = call->op;
		__builtin_memcpy(thread->args, call->args, sizeof(call->args));
	}
	record = describe_refusal(thread, regs, 0, shape_of_call(call).action,
				  call ? 0 : search(thread->sp, SEARCH_WORDS_MAX, WANT_BUNDLE));
	describe_call(thread, &record->call, NULL, HIP_NO_BINARY_FOR_GPU);
	record->call.has_status = true;
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
}

static __always_inline bool is_refusal(struct call *call, __u32 status)
{
	/* HIP 6.4 says this of a null argument, and of a bundle with nothing for the GPU. */
	if (status == HIP_INVALID_VALUE)
		return call->args[0] && call->args[1];
	return status == HIP_NO_BINARY_FOR_GPU || status == HIP_INVALID_IMAGE ||
	       status == HIP_INVALID_KERNEL_FILE || status == HIP_OBJECT_INIT_FAILED;
}

static __always_inline void on_hip_failure(struct thread *thread, struct pt_regs *regs,
					   struct call *call, __u32 status)
{
	__u8 action = shape_of_call(call).action;
	struct storm_key key = { .code = status, .function = call->function };
	struct hip_record *record;
	__u64 bundle = 0;

	if (call->reported || !is_refusal(call, status))
		return;
	/* A library may hold a thousand fat binaries. A module's own call reports it. */
	if (action == HIP_UNBUNDLE) {
		if (module_call(thread) || !storm_admits(thread, &key))
			return;
		bundle = search(call->args[0], FAT_BINARY_WORDS, WANT_BUNDLE);
	}
	record = describe_refusal(thread, regs, returned_from(call), action, bundle);
	describe_call(thread, &record->call, call, status);
	record->key = key;
	send_sample(record, sizeof(*record), &key);
}

static __always_inline void on_error_text(struct thread *thread, struct pt_regs *regs)
{
	struct storm_key key = { .code = thread->args[0], .function = thread->ip };
	struct hip_record *record;

	if (!key.code || !storm_admits(thread, &key))
		return;
	if (stack_wanted(true))
		send_stack(thread, regs, 0);
	record = new_record(thread, struct hip_record, HSA_RECORD_HIP_ERROR);
	record->call.status = key.code;
	record->key = key;
	send_sample(record, sizeof(*record), &key);
}
