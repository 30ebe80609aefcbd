// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* ROCr and HIP: calls of the loader, what it loads, GPU faults and HIP's errors. */
#include "hsa_fault.h"
#include "hsa_gpu.h"
#include "hsa_hip.h"
#include "hsa_list.h"

static __always_inline bool is_load(struct hsa_shape shape)
{
	return shape.action == HSA_LOAD_READER || shape.action == HSA_LOAD_HANDLE;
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

/* @call is NULL where the return cannot be probed. */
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
		note_reported(thread->args[0]);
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

struct iteration_key {
	__u64 pid, sp;
};

/*
 * A callback may switch to another coroutine, and its call then ends out of turn or on another
 * thread. So these calls are known by their place on a stack, and not kept with the thread.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct iteration_key);
	__type(value, struct call);
} hsa_iterations SEC(".maps");

static __always_inline void begin_iteration(struct thread *thread, struct site *site)
{
	struct iteration_key key = { thread->head.pid, thread->sp };
	struct call call = { .time = thread->head.time, .param = site->params[0], .op = site->op };

	__builtin_memcpy(call.args, thread->args, sizeof(call.args));
	bpf_map_update_elem(&hsa_iterations, &key, &call, BPF_ANY);
}

/* Like begin_return(). Copies the call to @ended. */
static __always_inline struct call *end_iteration(struct thread *thread, struct call *ended)
{
	struct iteration_key key = { thread->head.pid, thread->sp };
	struct call *call = bpf_map_lookup_elem(&hsa_iterations, &key);

	if (!call)
		return NULL;
	*ended = *call;
	bpf_map_delete_elem(&hsa_iterations, &key);
	bpf_get_current_comm(thread->head.comm, sizeof(thread->head.comm));
	thread->head.op = ended->op;
	__builtin_memcpy(thread->args, ended->args, sizeof(ended->args));
	return ended;
}

static __always_inline void note_gpus(struct thread *thread, struct site *site)
{
	describe_gpus(
		peek(data_address(thread, site, ((struct hsa_layout *)site->params)->runtime)));
}

PROBE(hsa_entry)
{
	struct site *site = current_site(regs);
	struct thread *thread = begin_entry(regs, site);
	struct hsa_shape shape;

	if (!thread)
		return 0;
	shape = ((struct hsa_layout *)site->params)->shape;
	if (is_load(shape) || shape.action >= HSA_DEBUG_BREAK || shape.action == HSA_CREATE_QUEUE)
		note_gpus(thread, site);
	if (is_load(shape))
		begin_load(thread, shape);
	if (shape.action == HSA_CREATE_QUEUE)
		thread->args[CREATED_QUEUE] = eighth_argument(thread, regs);

	if (site->returns != RETURN_UNSEEN && shape.action == HSA_ITERATE)
		begin_iteration(thread, site);
	else if (site->returns != RETURN_UNSEEN)
		await_return(thread, site);
	else if (shape.action <= HSA_ITERATE)
		report_call(thread, regs, shape, NULL, 0);
	else if (shape.action == HSA_DEBUG_BREAK)
		on_debug_break(thread, site, regs);
	else if (shape.action == HIP_REFUSAL)
		on_fatal_refusal(thread, regs);
	else if (shape.action == HIP_ERROR_TEXT)
		on_error_text(thread, regs);
	else if (shape.action >= HSA_MEMORY_FAULT)
		on_fault(thread, shape.action);
	return 0;
}

PROBE(hsa_return)
{
	struct site *site = current_site(regs);
	__u32 status = REG_RESULT(regs);
	struct call *call, iteration;
	struct hsa_shape shape;
	struct thread *thread;

	if (site && ((struct hsa_layout *)site->params)->shape.action == HSA_ITERATE) {
		thread = begin_entry(regs, site);
		call = thread ? end_iteration(thread, &iteration) : NULL;
	} else {
		thread = current_thread();
		call = begin_return(thread, regs);
	}
	if (!call)
		return 0;
	shape = shape_of_call(call);
	if (shape.action <= HSA_ITERATE)
		report_call(thread, regs, shape, call, status);
	else if (shape.action == HSA_CREATE_QUEUE && !status)
		on_queue_created(thread);
	else if (shape.action >= HIP_LOAD_FILE && status)
		on_hip_failure(thread, regs, call, status);
	return 0;
}

/* A job that hangs on the GPU is killed in the end, and its queues go with it. */
SEC("raw_tp/signal_deliver")
int hsa_on_signal(struct bpf_raw_tracepoint_args *context)
{
	__u64 signal = (__u32)context->args[0];

	if ((signal == SIGABRT || signal == SIGKILL || is_signal_in(signal, KILL_SIGNALS)) &&
	    !stopped)
		on_ending_signal(signal);
	return 0;
}
