// SPDX-License-Identifier: BSD-2-Clause
/* Says in which call an error arose, on which communicator, and of what class it is. */
#include "runtime/mpi/mpi.h"
#include "runtime/mpi/names.h"

static const char *const phase_messages[] = {
	[MPI_BEFORE_INIT] = "called before MPI_Init",
	[MPI_AFTER_FINALIZE] = "called after MPI_Finalize",
	[MPI_NOT_RUNNING] = "called before MPI_Init or after MPI_Finalize",
};

void mpi_add_class(const struct plan *plan, struct value *fields, const char *key, int class)
{
	const struct mpi_class *known = mpi_find_class(plan, class);

	if (known)
		value_add_string(fields, key, known->name);
	else if (class != MPI_UNKNOWN)
		value_add_format(fields, key, "%d", class);
}

void mpi_add_communicator(const struct hit *hit, struct value *fields)
{
	const struct mpi_record *record = (const void *)hit->record;
	const char *name = record->has_name && *record->communicator ? record->communicator : NULL;

	if (!record->has_name && mpi_notes(hit->plan)->family != FAMILY_OPEN_MPI)
		name = mpi_predefined_communicator(record->handle);
	value_add_string(fields, "communicator", name);
}

/* MPICH passes on an MPI-IO error without the function's name. */
static char *name_from_stack(const struct hit *hit, const struct stack *stack)
{
	__auto_free char *location = mpich_outermost_function(hit);
	char *name = NULL;

	for (size_t i = 0; stack && i < stack->frames.count && !name; i++) {
		if (&stack->frames.items[i] == stack->caller)
			break;
		name = mpi_standard_name(stack->frames.items[i].symbol);
	}
	return name ?: mpi_standard_name(location);
}

/* Where a transport gives up, Open MPI's handler gets its words in place of a function's name. */
static bool is_own_wording(const struct hit *hit)
{
	const struct mpi_record *record = (const void *)hit->record;

	return record->head.op == OMPI_OP_FATAL && !starts_with(record->function, "MPI");
}

static char *function_name(const struct hit *hit, const struct stack *stack)
{
	static const char *const handler_calls[] = { "Comm", "Win", "File", "Session" };
	const struct mpi_record *record = (const void *)hit->record;
	unsigned int handler_call = record->head.op - MPICH_OP_CALL_COMM_HANDLER;
	char *name;

	if (handler_call < ARRAY_SIZE(handler_calls))
		return xformat("MPI_%s_call_errhandler", handler_calls[handler_call]);
	name = mpi_standard_name(record->function) ?: name_from_stack(hit, stack);
	if (is_own_wording(hit))
		return name;
	/* A library's own name for a place within itself is better than none. */
	return name || !*record->function ? name : xstring(record->function);
}

static void describe_open_mpi_code(const struct hit *hit, struct value *fields)
{
	const struct mpi_record *record = (const void *)hit->record;
	const char *colon = strchr(record->class_text, ':'),
		   *detail = strstr(record->function, ": ");
	const struct mpi_state *state = hit->state;

	/* The library's table is empty until MPI_Init has succeeded. */
	if (record->class == MPI_UNKNOWN && mpi_find_class(hit->plan, record->code))
		mpi_add_class(hit->plan, fields, "class", record->code);
	else if (record->class == MPI_UNKNOWN)
		value_add_string(fields, "class", record->code ? "MPI_ERR_UNKNOWN" : "MPI_SUCCESS");
	else if (colon)
		value_add_format(fields, "class", "%.*s", (int)(colon - record->class_text),
				 record->class_text);
	else
		value_add_format(fields, "class", "%d", record->class);
	value_add_int(fields, "code", record->code);
	value_add_string(fields, "message", *record->text ? record->text : NULL);
	if (is_own_wording(hit))
		detail = record->function;
	else if (detail)
		detail += strlen(": ");
	else if (strstr(record->function, "_init") || starts_with(record->function, "MPI_Init"))
		detail = state->init_failure;
	value_add_string(fields, "detail", detail);
}

/* In the words of the standard, of MPICH, of Open MPI, and of the transports below them. */
static bool has_lost_peer(const struct value *fields, const char *key)
{
	static const char *const signs[] = {
		"ERR_PROC_FAILED",
		"ERR_PROC_ABORTED",
		"Process failed",
		"Communication error with rank",
		"PMIx Event Notification",
		"Socket closed",
		"Connection closed",
		"Connection reset",
		"Broken pipe",
		"Transport endpoint is not connected",
		"No such process",
	};
	const char *text = value_string(fields, key);

	if (starts_with(value_string(fields, "function") ?: "", "MPI_File_") ||
	    strstr(value_string(fields, "function") ?: "", "_call_errhandler"))
		return false;
	for (size_t i = 0; text && i < ARRAY_SIZE(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return false;
}

void mpi_describe_error(const struct hit *hit, const struct stack *stack, struct value *fields)
{
	const struct mpi_record *record = (const void *)hit->record;
	__auto_free char *function = function_name(hit, stack);

	value_add_string(fields, "function", function);
	if (record->phase != MPI_RUNNING && is_own_wording(hit))
		value_add_string(fields, "message", *record->function ? record->function : NULL);
	else if (record->phase != MPI_RUNNING)
		value_add_string(fields, "message", phase_messages[record->phase]);
	else if (mpi_notes(hit->plan)->family == FAMILY_OPEN_MPI)
		describe_open_mpi_code(hit, fields);
	else
		mpich_describe_code(hit, fields);
	mpi_add_communicator(hit, fields);
	if (function && !strcmp(function, "MPI_File_open"))
		value_add_string(fields, "file", hit_text(hit));
	else if (has_lost_peer(fields, "class") || has_lost_peer(fields, "message") ||
		 has_lost_peer(fields, "detail"))
		value_add_bool(fields, "peer_lost", true);
}
