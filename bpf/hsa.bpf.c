// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* The HSA loader: its calls, the code objects that it loads, and HIP's refusals to load one. */
#include "hsa_list.h"

static __always_inline bool is_load(struct hsa_shape shape)
{
	return shape.action == HSA_LOAD_READER || shape.action == HSA_LOAD_HANDLE;
}

static __always_inline void describe_call(struct thread *thread, struct hsa_call_record *record,
					  struct call *call, __u32 status)
{
	__builtin_memcpy(record->args, thread->args, sizeof(record->args));
	record->status = status;
	record->has_status = record->has_duration = call;
	if (call)
		record->duration = thread->head.time - call->time;
}

static __always_inline void read_results(struct thread *thread, struct hsa_shape shape,
					 struct hsa_call_record *record)
{
	__u64 out = argument(thread, shape.out), count;

	if (!out)
		return;
	if (shape.action == HSA_GET_TABLE) {
		if ((__u16)thread->args[0] == HSA_LOADER_EXTENSION)
			send_memory(BLOB_DATA, out, 0, HSA_LOADER_TABLE_ENTRIES * sizeof(out));
		return;
	}
	if (shape.action == HSA_GET_INFO && (__u32)thread->args[1] == HSA_INFO_URI) {
		send_text(out);
		return;
	}
	/* Some results are 32 bits wide, and may be the last thing in their mapping. */
	record->has_out = read_memory(&record->out, sizeof(__u64), out) ||
			  read_memory(&record->out, sizeof(__u32), out);
	if (shape.action == HSA_QUERY_SEGMENTS && thread->args[0]) {
		count = record->out < HSA_SEGMENT_DESCRIPTORS_MAX ? record->out :
								    HSA_SEGMENT_DESCRIPTORS_MAX;
		send_memory(BLOB_DATA, thread->args[0], 0, count * HSA_SEGMENT_DESCRIPTOR_SIZE);
	}
}

/* @call is NULL on a kernel where returns cannot be probed. */
static __always_inline void report_call(struct thread *thread, struct pt_regs *regs,
					struct hsa_shape shape, struct call *call, __u32 status)
{
	bool failed = status > HSA_INFO_BREAK;
	struct hsa_call_record *record;
	struct hsa_load_record *load;

	if (!is_load(shape))
		thread->share = SHARE_CALLS;
	if (stack_wanted(failed || is_load(shape)))
		send_stack(thread, regs, returned_from(call));
	if (shape.text)
		send_text(argument(thread, shape.text));

	if (is_load(shape)) {
		load = new_record(thread, struct hsa_load_record, HSA_RECORD_LOAD);
		describe_call(thread, &load->call, call, status);
		if (call && !failed)
			read_results(thread, shape, &load->call);
		note_executable(thread->args[0]);
		send(load, sizeof(*load), SHARE_EVIDENCE, end_load(thread, shape, load));
		return;
	}
	record = new_record(thread, struct hsa_call_record, HSA_RECORD_CALL);
	describe_call(thread, record, call, status);
	record->is_from_table = shape.is_from_table;
	if (call && !failed)
		read_results(thread, shape, record);
	send(record, sizeof(*record), SHARE_CALLS,
	     shape.action == HSA_GET_TABLE ? WAKE_NOW : CAN_WAIT);
}

/* HIP has refused a module. HIP 5 may abort: then @returned is false, and @call may be NULL. */
static __always_inline void report_refusal(struct thread *thread, struct pt_regs *regs,
					   struct call *call, bool returned)
{
	__u8 action = call ? ((struct hsa_shape *)&call->param)->action : HSA_PLAIN;
	struct hsa_call_record *record;
	__u64 bundle = 0;

	if (action == HIP_LOAD_FILE || action == HIP_LOAD_DATA) {
		if (call->reported)
			return;
		call->reported = true;
		thread->head.op = call->op;
		__builtin_memcpy(thread->args, call->args, sizeof(call->args));
	}
	if (stack_wanted(true))
		send_stack(thread, regs, returned ? returned_from(call) : 0);
	if (action == HIP_LOAD_FILE)
		send_text(thread->args[1]);
	if (action == HIP_LOAD_DATA)
		bundle = thread->args[1];
	else if (!returned)
		bundle = search(thread, thread->sp, WANT_BUNDLE);
	if (bundle)
		send_memory(BLOB_DATA, bundle, 0, HSA_HEADER_SIZE);
	record = new_record(thread, struct hsa_call_record, HSA_RECORD_CALL);
	describe_call(thread, record, returned ? call : NULL,
		      returned ? REG_RESULT(regs) : HIP_NO_BINARY_FOR_GPU);
	record->has_status = true;
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
}

PROBE(hsa_entry)
{
	struct site *site = current_site(regs);
	struct thread *thread = begin_entry(regs, site);
	struct hsa_shape shape;

	if (!thread)
		return 0;
	shape = ((struct hsa_layout *)site->params)->shape;
	if (is_load(shape))
		begin_load(thread, shape);
	if (site->returns != RETURN_UNSEEN)
		await_return(thread, site);
	else if (shape.action == HSA_DEBUG_BREAK)
		on_debug_break(thread, site, regs);
	else if (shape.action == HIP_REFUSAL)
		report_refusal(thread, regs, unwind_calls(thread, thread->sp), false);
	else if (!settings.return_probes && shape.action < HIP_LOAD_FILE)
		report_call(thread, regs, shape, NULL, 0);
	return 0;
}

static __always_inline bool is_refusal(struct call *call, __u32 status)
{
	/* HIP 6.4 says this of a null argument, and of a bundle with nothing for the GPU. */
	if (status == HIP_INVALID_VALUE)
		return call->args[0] && call->args[1];
	return status == HIP_NO_BINARY_FOR_GPU || status == HIP_INVALID_IMAGE ||
	       status == HIP_INVALID_KERNEL_FILE || status == HIP_OBJECT_INIT_FAILED;
}

PROBE(hsa_return)
{
	struct thread *thread = current_thread();
	struct call *call = begin_return(thread, regs);
	__u32 status = REG_RESULT(regs);
	struct hsa_shape shape;

	if (!call)
		return 0;
	shape = *(struct hsa_shape *)&call->param;
	if (shape.action < HIP_LOAD_FILE)
		report_call(thread, regs, shape, call, status);
	else if (is_refusal(call, status))
		report_refusal(thread, regs, call, true);
	return 0;
}
