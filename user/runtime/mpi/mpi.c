// SPDX-License-Identifier: BSD-2-Clause
/* MPI: turns records into events. */
#include "runtime/mpi/mpi.h"

#include <fnmatch.h>

#include "runtime/mpi/thread.h"

static const char *const call_names[] = {
	[MPI_OP_INIT] = "MPI_Init",
	[MPI_OP_INIT_THREAD] = "MPI_Init_thread",
	[MPI_OP_SESSION_INIT] = "MPI_Session_init",
	[MPI_OP_FINALIZE] = "MPI_Finalize",
	[MPI_OP_SESSION_FINALIZE] = "MPI_Session_finalize",
	[MPI_OP_ADD_CLASS] = "MPI_Add_error_class",
	[MPI_OP_ADD_CODE] = "MPI_Add_error_code",
	[MPI_OP_ADD_STRING] = "MPI_Add_error_string",
};

bool mpi_has_standard_abi(const struct elf_file *file)
{
	return starts_with(elf_dynamic_string(file, DT_SONAME) ?: "", "libmpi_abi");
}

static uint64_t public_function(struct planner *planner, const char *name)
{
	__auto_free char *profiling_name = xformat("P%s", name);

	/* Every language binding and every tool ends up in the PMPI_ function. */
	return plan_locate(planner, profiling_name).address ?: plan_locate(planner, name).address;
}

void mpi_plan_call(struct planner *planner, const char *name, enum mpi_op op,
		   enum return_kind returns)
{
	struct located where = { public_function(planner, name), BY_SYMBOL };

	if (where.address)
		plan_function(planner, name, op, where, returns);
}

/* A rank is often past the entry before a new library has its probes, but not past the return. */
static void plan_end_of_init(struct planner *planner, enum mpi_op op)
{
	__auto_free char *name = xformat("%s:return", call_names[op]);
	uint64_t function = public_function(planner, call_names[op]);
	address_set returns = {};

	if (function)
		scan_returns(planner->file, function, &returns);
	vec_for_each(instruction, &returns)
		plan_instruction(planner, name, op, *instruction);
	free(returns.items);
}

void mpi_plan_calls(struct planner *planner, enum mpi_op abort_op)
{
	/* A handler may throw through any MPI function, so none gets a return probe. */
	for (enum mpi_op op = 0; op < ARRAY_SIZE(call_names); op++)
		mpi_plan_call(planner, call_names[op], op,
			      op >= MPI_OP_ADD_CLASS ? RETURN_INSTRUCTIONS : RETURN_UNSEEN);
	/* By the time of its error, nothing else has the name. */
	mpi_plan_call(planner, "MPI_File_open", MPI_OP_FILE_OPEN, RETURN_UNSEEN);
	mpi_plan_call(planner, "MPI_Abort", abort_op, RETURN_UNSEEN);
	for (enum mpi_op op = MPI_OP_INIT; op <= MPI_OP_INIT_THREAD && planner->options->is_late;
	     op++)
		plan_end_of_init(planner, op);
}

static bool plan(struct planner *planner)
{
	return mpi_plan_open_mpi(planner) || mpi_plan_mpich(planner);
}

/* Such a library finds no launcher at all, and makes each process a world of its own. */
static bool has_foreign_launcher(const struct hit *hit)
{
	const struct decoder_process *process = hit->process;
	const struct process_facts *facts = &process->fs.facts;

	if (starts_with(hit->plan->product, "Open MPI"))
		return process->origin.launcher == LAUNCHER_HYDRA && facts->launcher &&
		       origin_launcher_kind(facts->launcher_comm) == LAUNCHER_HYDRA;
	return process->origin.launcher == LAUNCHER_OPEN_MPI && !mpi_notes(hit->plan)->speaks_pmix;
}

static struct event *lifecycle_event(const struct hit *hit, const char *type, bool *is_done)
{
	struct event *event;

	if (*is_done)
		return NULL;
	*is_done = true;
	event = hit_event(hit, type);
	value_add_string(&event->fields, "function", call_names[hit->record->op]);
	if (hit->process->origin.size >= 0)
		value_add_int(&event->fields, "size", hit->process->origin.size);
	return event;
}

static struct event *init_event(const struct hit *hit, struct mpi_state *state)
{
	struct origin *origin = &hit->process->origin;
	int rank = origin->rank, size = origin->size;
	struct value *launcher;
	struct event *event;

	if (state->is_initialised || size == 1 || !has_foreign_launcher(hit))
		return lifecycle_event(hit, "mpi.init", &state->is_initialised);
	origin->rank = 0;
	origin->size = 1;
	event = lifecycle_event(hit, "mpi.init", &state->is_initialised);
	launcher = value_add_object(&event->fields, "foreign_launcher");
	value_add_int(launcher, "rank", rank);
	if (size >= 0)
		value_add_int(launcher, "size", size);
	return event;
}

static struct event *define_event(const struct hit *hit)
{
	const struct mpi_record *record = (const void *)hit->record;
	struct event *event = hit_event(hit, "mpi.define");
	bool adds_class = record->head.op == MPI_OP_ADD_CLASS;

	value_add_string(&event->fields, "function", call_names[record->head.op]);
	mpi_add_class(hit->plan, &event->fields, "class", record->class);
	if (!adds_class)
		value_add_int(&event->fields, "code", record->code);
	value_add_string(&event->fields, "message", hit_text(hit));
	if (mpi_notes(hit->plan)->family != FAMILY_OPEN_MPI)
		mpich_note_added(hit->state, adds_class ? record->class : record->code,
				 record->class, hit_text(hit));
	return event;
}

static struct event *call_event(const struct hit *hit)
{
	const struct mpi_record *record = (const void *)hit->record;
	struct mpi_state *state = hit->state;
	struct event *event;

	switch (record->head.op) {
	case MPI_OP_INIT ... MPI_OP_SESSION_INIT:
		return init_event(hit, state);
	case MPI_OP_FINALIZE ... MPI_OP_SESSION_FINALIZE:
		return lifecycle_event(hit, "mpi.finalize", &state->is_finalised);
	case MPI_OP_ADD_CLASS ... MPI_OP_ADD_STRING:
		return define_event(hit);
	case OMPI_OP_INIT_FAILS:
		/* The first is the innermost. */
		if (!state->init_failure)
			state->init_failure = xformat("%s: %s", record->function, record->text);
		return NULL;
	default:
		event = hit_event(hit, "mpi.abort");
		value_add_int(&event->fields, "exit_code", record->code);
		mpi_add_communicator(hit, &event->fields);
		return event;
	}
}

static void note_message(struct mpi_state *state, const struct value *fields)
{
	const char *message = value_string(fields, "message");

	if (!message)
		return;
	free(state->last_message);
	state->last_message = xstring(message);
	state->last_code = (int)value_int(fields, "code", 0);
}

static const char *explain_exception(const void *opaque, const char *type, int64_t code)
{
	const struct mpi_state *state = opaque;

	return !strcmp(type, "mpi4py.MPI.Exception") && code == state->last_code ?
		       state->last_message :
		       NULL;
}

static struct event *error_event(const struct hit *hit)
{
	const struct mpi_record *record = (const void *)hit->record;
	const struct stack *stack = frames_unwind(hit);
	struct event *event = hit_event(hit, "mpi.error");

	mpi_describe_error(hit, stack, &event->fields);
	value_add_bool(&event->fields, "fatal", record->outcome == MPI_FATAL);
	value_add_int(&event->fields, "count", 1);
	mpi_note_sample(hit, event, stack);
	note_message(hit->state, &event->fields);
	if (!record->stack_is_for_name)
		frames_add_stack(event, stack);
	return event;
}

static void decode(const struct hit *hit)
{
	const struct mpi_record *record = (const void *)hit->record;
	bool is_call = record->head.kind == MPI_RECORD_CALL;
	struct mpi_state *state = hit->state;
	struct event *event = mpi_take_pending(state, (int)record->head.tid);

	if (event && record->earlier != MPI_EARLIER_SENT) {
		emit(event);
		event = NULL;
	}
	if (record->earlier == MPI_EARLIER_COUNTED)
		mpi_uncount(state, record->head.tid);
	/* What was counted came first. */
	if (is_call || record->outcome == MPI_FATAL)
		mpi_report_counts(hit->process, state, FOREVER);

	if (event)
		((struct value *)value_get(&event->fields, "fatal"))->number = true;
	else
		event = is_call ? call_event(hit) : error_event(hit);
	if (event && is_call)
		frames_add_stack(event, frames_unwind(hit));
	if (event && !is_call && record->outcome == MPI_UNDECIDED)
		mpi_add_pending(state, event);
	else if (event)
		emit(event);
}

static void tick(struct decoder_process *process, void *state, uint64_t time)
{
	mpi_release_pending(state, time);
	mpi_report_counts(process, state, time);
}

static void depart(const struct hit *hit, enum departure why __maybe_unused)
{
	struct mpi_state *state = hit->state;

	tick(hit->process, state, FOREVER);
	free(state->pending.items);
	free(state->last_message);
	free(state->init_failure);
	mpi_forget_storms(state);
	mpich_forget_added(state);
	*state = (struct mpi_state){};
}

static bool is_unfinished(const struct hit *hit)
{
	const struct mpi_state *state = hit->state;

	return !state->is_finalised && (state->is_initialised || hit->process->is_existing);
}

static bool only_polls(const char *function)
{
	return starts_with(function, "MPI_Test") || !strcmp(function, "MPI_Iprobe") ||
	       !strcmp(function, "MPI_Improbe") || !strcmp(function, "MPI_Request_get_status") ||
	       !strcmp(function, "MPI_Wtime");
}

static bool matches_any(const char *text, const char *const *patterns)
{
	while (text && *patterns)
		if (!fnmatch(*patterns++, text, 0))
			return true;
	return false;
}

static bool owns_frame(const struct frame *frame, const struct plan *plan)
{
	/* Language bindings, and the libraries' own parts. */
	static const char *const modules[] = {
		"libmpi_mpifh*", "libmpi_usempi*", "libmpi_cxx*", "libmpi*fort*", "libmpi*cxx.so*",
		"libmpichf90*",	 "libmpi_java*",   "libpmpi*",	  "mca_*.so*",	  "libmca_*",
		"libopen-pal*",	 "libopen-rte*",   "MPI.*.so*",	  "MPI.so*",	  "libmpi.so*",
		"libmpi_abi*",	 "libopen_mpi*",   "libevent_*",  "libpmix*",	  NULL,
	};
	/* The standard reserves these names. */
	static const char *const symbols[] = { "MPI_*", "PMPI_*", "MPI::*", "PMPI::*", NULL };
	static const char *const linked_symbols[] = {
		"MPI[RDIOC]*", "PMPIX_*", "MPIX_*", "ADIO*", "internal_[A-Z]*", "call_errhandler*",
		"pmpi_*",      "ompi_*",  "opal_*", "mca_*", "backend_*",	NULL,
	};

	return matches_any(basename(frame->module), modules) ||
	       matches_any(frame->symbol, symbols) ||
	       (plan->is_program && matches_any(frame->symbol, linked_symbols));
}

extern const struct event_type mpi_event_types[];

const struct runtime mpi_runtime = {
	.name = "mpi",
	.entry_program = "mpi_entry",
	.return_program = "mpi_return",
	.event_types = mpi_event_types,
	.plan = plan,
	.can_locate = mpi_can_locate,
	.state_size = sizeof(struct mpi_state),
	.decode = decode,
	.tick = tick,
	.depart = depart,
	.describe_thread = mpi_describe_thread,
	.explain_exception = explain_exception,
	.is_unfinished = is_unfinished,
	.only_polls = only_polls,
	.owns_frame = owns_frame,
};
