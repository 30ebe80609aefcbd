// SPDX-License-Identifier: BSD-2-Clause
/* adump, the dump library of Huawei's CANN: registrations, callbacks and device exceptions. */
#include "adump_records.h"
#include "runtime/runtime.h"

#define SLOTS_MAX 1024
#define PROBE_DELAY_MAX NS_PER_S

static const struct entry {
	const char *name, *symbol;
	enum adump_op callback_op;
} entries[] = {
	[ADUMP_REGISTER_HEAD] = { "AdumpRegHeadProcess",
				  "_ZN3Adx19AdumpRegHeadProcessENS_13DfxTensorTypeEPFijPKvmRmE",
				  ADUMP_HEAD_CALLBACK },
	[ADUMP_REGISTER_TENSOR] = { "AdumpRegTensorProcess",
				    "_ZN3Adx21AdumpRegTensorProcessENS_13DfxTensorTypeEPFijPKvmiE",
				    ADUMP_TENSOR_CALLBACK },
	[ADUMP_REGISTER_EXCEPTION] = { "AdumpRegExceptionDumpCallback",
				       "_ZN3Adx29AdumpRegExceptionDumpCallbackEPFjPvPNS_17ExceptionDumpInfoEjPjPNS_17ExceptionDumpModeEE",
				       ADUMP_OTHER_CALLBACK },
	[ADUMP_UNREGISTER_EXCEPTION] = { "AdumpUnregExceptionDumpCallback",
					 "_ZN3Adx31AdumpUnregExceptionDumpCallbackEPFjPvPNS_17ExceptionDumpInfoEjPjPNS_17ExceptionDumpModeEE",
					 0 },
	[ADUMP_REGISTER_MODULE] = { "AdumpRegisterCallback",
				    "_ZN3Adx21AdumpRegisterCallbackEjPFimPKciES3_",
				    ADUMP_OTHER_CALLBACK },
	[ADUMP_REGISTER_ACL] = { "acldumpRegCallback", "acldumpRegCallback", ADUMP_OTHER_CALLBACK },
	[ADUMP_EXCEPTION] = { "ExceptionDumper::DumpException",
			      "_ZN3Adx15ExceptionDumper13DumpExceptionERK15rtExceptionInfo", 0 },
};

/* DfxTensorType, as of CANN 9.1. */
static const char *const tensor_types[] = {
	"INVALID_TENSOR",
	"GENERAL_TENSOR",
	"INPUT_TENSOR",
	"OUTPUT_TENSOR",
	"WORKSPACE_TENSOR",
	"ASCENDC_LOG",
	"MC2_CTX",
	"TILING_DATA",
	"L1",
	"L2",
	"OVERFLOW_ADDRESS",
	"FFTS_ADDRESS",
	"SHAPE_TENSOR",
	[101] = "ARGS",
	"STACK",
	"DEVICE_KERNEL_OBJECT",
	"SIMT_STACK",
};

/* Those of CANN's rt_error_codes.h with which a task can end. */
static const struct exception_code {
	uint32_t code;
	const char *reason;
} exception_codes[] = {
	{ 507011, "model execution failed" }, { 507013, "system DMA error" },
	{ 507014, "AI Core timeout" },	      { 507015, "AI Core exception" },
	{ 507016, "AI Core trap" },	      { 507017, "AI CPU timeout" },
	{ 507018, "AI CPU exception" },	      { 507034, "vector core timeout" },
	{ 507035, "vector core exception" },  { 507036, "vector core trap" },
};

/* A place that holds one callback: that of one entry, for one tensor type or module. */
struct slot {
	uint32_t op, id;
	uint64_t callback, time;
};

struct adump_state {
	VEC(struct slot) slots;
	uint64_t probes_due_at; /* 0 if no registration is yet to be checked */
	bool has_new_exception_callback;
};

static enum return_kind return_kind(struct planner *planner, enum adump_op op, uint64_t function)
{
	if (op == ADUMP_EXCEPTION)
		return RETURN_UNSEEN;
	/* This one may call the program's callback, and that may throw or switch stacks. */
	if (op == ADUMP_REGISTER_MODULE)
		return plan_can_probe_returns(planner, function) ? RETURN_INSTRUCTIONS :
								   RETURN_UNSEEN;
	return RETURN_PROBED;
}

static bool plan(struct planner *planner)
{
	struct located found[ARRAY_SIZE(entries)];
	bool has_any = false;

	for (size_t op = 0; op < ARRAY_SIZE(entries); op++) {
		found[op] = plan_locate(planner, entries[op].symbol);
		has_any |= found[op].address != 0;
	}
	if (!has_any)
		return false;
	plan_product(planner, "CANN adump", NULL);
	/* Versions differ in which entries they have, so an absent one is not missing. */
	for (size_t op = 0; op < ARRAY_SIZE(entries); op++) {
		struct located where =
			plan_locate_hidden(planner, entries[op].name, entries[op].symbol);

		if (where.address)
			plan_function(planner, entries[op].name, op, where,
				      return_kind(planner, op, where.address));
	}
	return true;
}

static bool can_locate(const char *name)
{
	for (size_t op = 0; op < ARRAY_SIZE(entries); op++)
		if (!strcmp(name, entries[op].name))
			return true;
	return false;
}

/* Returns what the slot held before. */
static struct slot fill_slot(const struct hit *hit, uint32_t id, uint64_t callback)
{
	struct slot new = { hit->record->op, id, callback, hit->record->time }, old = {};
	struct adump_state *state = hit->state;

	vec_for_each(slot, &state->slots) {
		if (slot->op == new.op && slot->id == id) {
			old = *slot;
			*slot = new;
			return old;
		}
	}
	if (state->slots.count < SLOTS_MAX)
		*vec_add(&state->slots) = new;
	else
		loss_admit("process", (pid_t)hit->record->pid,
			   "process %u has more than %d adump callbacks; `replaced` may be wrong",
			   hit->record->pid, SLOTS_MAX);
	return old;
}

static void add_callback(const struct hit *hit, struct value *fields, const char *key,
			 uint64_t callback, bool is_registered)
{
	enum adump_op op = entries[hit->record->op].callback_op;
	struct adump_state *state = hit->state;

	/* The probe first: symbolising may take longer than the program waits to call it. */
	if (callback && is_registered && op) {
		hit_probe(hit, callback, "an adump callback", (struct site){ .op = op });
		if (!state->probes_due_at)
			state->probes_due_at = hit->record->time + PROBE_DELAY_MAX;
	}
	if (callback)
		frames_add_function(hit, fields, key, callback);
}

static void describe_registration(const struct hit *hit, struct value *fields)
{
	const struct adump_record *record = (const void *)hit->record;
	enum adump_op op = record->head.op;
	bool by_type = op <= ADUMP_REGISTER_TENSOR,
	     has_slot = by_type || op == ADUMP_REGISTER_MODULE;
	bool succeeded = !record->has_result || !record->result;
	uint64_t callback = record->args[has_slot ? 1 : 0];
	/* The type is 16 bits wide, and the rest of its register is undefined. */
	uint32_t id = by_type ? (uint16_t)record->args[0] : (uint32_t)record->args[0];
	struct slot old = {};

	value_add_string(fields, "function", entries[op].name);
	if (by_type && id < ARRAY_SIZE(tensor_types) && tensor_types[id])
		value_add_string(fields, "tensor_type", tensor_types[id]);
	else if (has_slot)
		value_add_uint(fields, by_type ? "tensor_type" : "module_id", id);
	add_callback(hit, fields, "callback", callback, succeeded);
	if (op == ADUMP_REGISTER_MODULE)
		add_callback(hit, fields, "disable_callback", record->args[2], succeeded);
	if (op == ADUMP_REGISTER_EXCEPTION && succeeded)
		((struct adump_state *)hit->state)->has_new_exception_callback = true;
	if (op == ADUMP_REGISTER_ACL)
		value_add_int(fields, "flag", (int32_t)record->args[1]);
	if (record->has_result)
		value_add_int(fields, "result", record->result);
	if (has_slot && succeeded && callback)
		old = fill_slot(hit, id, callback);
	value_add_bool(fields, "replaced", old.callback);
	if (old.callback) {
		/* Its plugin may have been closed since. */
		struct hit then = { &(struct record){ .time = old.time }, .process = hit->process };

		frames_add_function(hit_file_offset(&then, old.callback) ? &then : hit, fields,
				    "previous", old.callback);
	}
}

static void describe_callback(const struct hit *hit, struct value *fields)
{
	static const char *const kinds[] = { "head", "tensor", "other" };
	const struct adump_record *record = (const void *)hit->record;

	frames_add_function(hit, fields, "callback", record->function);
	value_add_string(fields, "kind", kinds[record->head.op - ADUMP_HEAD_CALLBACK]);
	if (record->head.op == ADUMP_OTHER_CALLBACK)
		return;
	value_add_uint(fields, "device", (uint32_t)record->args[0]);
	value_add_uint(fields, "size", record->args[2]);
	if (record->head.op == ADUMP_TENSOR_CALLBACK)
		value_add_int(fields, "fd", (int32_t)record->args[3]);
}

static void describe_exception(const struct adump_record *record, struct value *fields)
{
	if (!record->has_exception) {
		loss_admit("process", (pid_t)record->head.pid,
			   "cannot read the details of a device exception in process %u",
			   record->head.pid);
		return;
	}
	value_add_uint(fields, "device", record->exception.device);
	value_add_uint(fields, "stream", record->exception.stream);
	value_add_uint(fields, "task", record->exception.task);
	value_add_uint(fields, "code", record->exception.code);
	for (size_t i = 0; i < ARRAY_SIZE(exception_codes); i++)
		if (exception_codes[i].code == record->exception.code)
			value_add_string(fields, "reason", exception_codes[i].reason);
	if (record->exception.thread)
		value_add_uint(fields, "task_thread", record->exception.thread);
}

static void admit_early_exception(const struct hit *hit)
{
	struct adump_state *state = hit->state;

	/* Only the first after a registration is looked at, as later ones add nothing. */
	if (state->has_new_exception_callback && hit_lacked_probe(hit, hit->record->time))
		loss_admit(
			"probe", (pid_t)hit->record->pid,
			"process %u had a device exception before its adump callbacks had probes, so their calls may be missing",
			hit->record->pid);
	state->has_new_exception_callback = false;
}

/* Every probe follows its registration, so only one that is overdue is admitted. */
static void admit_overdue_probes(const struct hit *hit)
{
	struct adump_state *state = hit->state;

	if (!state->probes_due_at || hit->record->time < state->probes_due_at)
		return;
	if (hit_lacked_probe(hit, state->probes_due_at))
		loss_admit(
			"probe", (pid_t)hit->record->pid,
			"process %u ran for a second before its adump callbacks had probes, so their calls may be missing",
			hit->record->pid);
	state->probes_due_at = 0;
}

/* CANN reports an exception later, on a thread of its own, whose lines did not queue the task. */
static void add_exception_stack(const struct hit *hit, struct event *event)
{
	const struct adump_record *record = (const void *)hit->record;
	const struct stack *unwound = frames_unwind(hit);
	struct stack stack;

	if (!unwound)
		return;
	stack = *unwound;
	if (record->head.tid != record->head.pid && record->head.tid != record->exception.thread)
		stack.caller = NULL;
	frames_add_stack(event, &stack);
}

static void decode(const struct hit *hit)
{
	struct event *event;

	admit_overdue_probes(hit);
	if (hit->record->op < ADUMP_EXCEPTION) {
		event = hit_event(hit, "adump.register");
		describe_registration(hit, &event->fields);
	} else if (hit->record->op == ADUMP_EXCEPTION) {
		event = hit_event(hit, "adump.exception");
		describe_exception((const void *)hit->record, &event->fields);
		admit_early_exception(hit);
	} else {
		event = hit_event(hit, "adump.callback");
		describe_callback(hit, &event->fields);
	}
	if (hit->record->op == ADUMP_EXCEPTION)
		add_exception_stack(hit, event);
	else
		frames_add_stack(event, frames_unwind(hit));
	emit(event);
}

static void depart(const struct hit *hit, enum departure why __maybe_unused)
{
	struct adump_state *state = hit->state;

	admit_overdue_probes(hit);
	free(state->slots.items);
	*state = (struct adump_state){};
}

extern const struct event_type adump_event_types[];

const struct runtime adump_runtime = {
	.name = "adump",
	.entry_program = "adump_entry",
	.return_program = "adump_return",
	.event_types = adump_event_types,
	.plan = plan,
	.can_locate = can_locate,
	.state_size = sizeof(struct adump_state),
	.decode = decode,
	.depart = depart,
};
