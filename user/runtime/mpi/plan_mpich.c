// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in MPICH, which hides half of what we need. */
#include <fnmatch.h>

#include "inspect/symbols.h"
#include "runtime/mpi/mpi.h"
#include "runtime/mpi/mpich_layout.h"

#define FATAL_TEXT "Fatal error in %s: "
#define FILE_FATAL_TEXT "I/O error: "
#define UNINITIALIZED_TEXT "Attempting to use an MPI routine"

static const struct {
	const char *name;
	enum mpi_op op;
} error_returns[] = {
	{ "MPIR_Err_return_comm", MPICH_OP_RETURN_COMM },
	{ "MPIR_Err_return_win", MPICH_OP_RETURN_OBJECT },
	{ "MPIR_Err_return_session", MPICH_OP_RETURN_OBJECT },
	{ "MPIR_Err_return_session_init", MPICH_OP_RETURN_OBJECT },
	{ "MPIR_Err_return_comm_create_from_group", MPICH_OP_RETURN_OBJECT },
	{ "MPIR_Err_return_group", MPICH_OP_RETURN_GROUP },
};

/* The one function near @caller that uses @text. Following calls spares a pass over 40 MB. */
static uint64_t find_callee(struct elf_file *file, uint64_t caller, const char *text, int depth_max)
{
	uint64_t found = 0;
	size_t matches = 0;

	for (int depth = 1; depth <= depth_max && caller && !matches; depth++) {
		address_set callees = {};

		scan_callees(file, caller, depth, &callees);
		vec_for_each(callee, &callees) {
			if (*callee != caller && scan_string_use(file, *callee, text)) {
				found = *callee;
				matches++;
			}
		}
		free(callees.items);
	}
	return matches == 1 ? found : 0;
}

static uint64_t plan_hidden(struct planner *planner, const char *name, enum mpi_op op,
			    uint64_t caller, const char *text)
{
	struct located where = plan_locate_hidden(planner, name, name);

	if (!where.address && CAN_SCAN_CODE)
		where = (struct located){ find_callee(planner->file, caller, text, 2), BY_SCAN };
	/* It is not missed where an executable does not call it, or where it is inlined. */
	if (where.address || (caller && !scan_string_use(planner->file, caller, text)))
		plan_function(planner, name, op, where, RETURN_UNSEEN);
	return where.address;
}

/* Probes the branch of @function that only a fatal error takes. */
static bool plan_fatal_branch(struct planner *planner, const char *name, uint64_t function,
			      const char *text)
{
	__auto_free char *probe_name = xformat("%s:fatal", name);

	return plan_string_uses(planner, probe_name, MPICH_OP_FATAL_BRANCH, function, text);
}

static uint64_t plan_error_returns(struct planner *planner)
{
	uint64_t first = 0;

	for (size_t i = 0; i < ARRAY_SIZE(error_returns); i++) {
		const char *name = error_returns[i].name;
		struct located where = plan_locate_hidden(planner, name, name);

		/* The others came with later versions. */
		if (where.address || error_returns[i].op == MPICH_OP_RETURN_COMM)
			plan_function(planner, name, error_returns[i].op, where, RETURN_UNSEEN);
		/* In case the compiler has inlined MPIR_Handle_fatal_error(). */
		plan_fatal_branch(planner, name, where.address, FATAL_TEXT);
		first = i ? first : where.address;
	}
	return first;
}

static void plan_file_errors(struct planner *planner)
{
	static const char name[] = "MPIO_Err_return_file";
	uint64_t caller = symbol_function(planner->file, "PMPI_File_get_amode") ?:
				  symbol_function(planner->file, "PMPI_File_open");
	uint64_t function =
		plan_hidden(planner, name, MPICH_OP_RETURN_FILE, caller, FILE_FATAL_TEXT);

	if (function && !plan_fatal_branch(planner, name, function, FILE_FATAL_TEXT))
		plan_missing(
			planner, "MPIO_Err_return_file:fatal",
			"a fatal MPI-IO error will say fatal: false; see the process.exit after it");
}

/* The call that @format is passed to, if it follows in a straight line. */
static uint64_t find_call_with(struct elf_file *file, uint64_t function, const char *format)
{
	uint64_t use = scan_string_use(file, function, format), call = 0;
	listing code = scan_function(file, use);

	vec_for_each(instruction, &code) {
		if (instruction->address <= use)
			continue;
		call = instruction->kind == INSTRUCTION_CALL ? instruction->address : 0;
		if (call || instruction->target || instruction->kind == INSTRUCTION_RETURN)
			break;
	}
	free(code.items);
	return call;
}

/* Only where these word their failure are the statuses at hand, and with them the cause. */
static void plan_statuses(struct planner *planner)
{
	static const char *const calls[][2] = {
		{ "PMPI_Waitall", "**mpi_waitall " },
		{ "PMPI_Testall", "**mpi_testall " },
		{ "PMPI_Waitsome", "**mpi_waitsome " },
		{ "PMPI_Testsome", "**mpi_testsome " },
	};
	struct elf_file *file = planner->file;

	for (size_t i = 0; i < ARRAY_SIZE(calls) && CAN_SCAN_CODE; i++) {
		__auto_free char *name = xformat("%s:failed", calls[i][0] + 1);
		uint64_t function = symbol_function(file, calls[i][0]);
		const char *format = calls[i][1];

		if (!scan_string_use(file, function, format))
			function = find_callee(file, function, format, 1);
		plan_instruction(planner, name, MPICH_OP_STATUSES,
				 find_call_with(file, function, format));
	}
}

/* Such as "2021.17", alone or in a sentence, among the strings that @function uses. Or NULL. */
static const char *find_year(struct elf_file *file, uint64_t function)
{
	listing code = scan_function(file, function);
	const char *version = NULL;

	vec_for_each(instruction, &code) {
		const char *text =
			instruction->data ? elf_string_at(file, instruction->data) : NULL;
		const char *year = text ? strstr(text, "20") : NULL;

		if (!version && year && !fnmatch("20[0-9][0-9][. ]*", year, 0))
			version = year;
	}
	free(code.items);
	return version;
}

/* MPICH's variable for it holds the version that Intel began from. */
static const char *find_intel_version(struct elf_file *file)
{
	uint64_t function = symbol_function(file, "PMPI_Get_library_version");
	const char *version = find_year(file, function);
	address_set callees = {};

	scan_callees(file, function, 1, &callees);
	vec_for_each(callee, &callees)
		version = version ?: find_year(file, *callee);
	free(callees.items);
	return version;
}

static void plan_name(struct planner *planner, enum mpi_family family)
{
	bool is_intel = symbol_find(planner->file, "I_MPI_Check_image_status");
	__auto_free char *name = xformat("%s%s", is_intel ? "Intel MPI" : "MPICH",
					 family == FAMILY_MPICH ? "" : " (standard ABI)");
	const char *version = is_intel ? find_intel_version(planner->file) : NULL;

	plan_product(planner, name, is_intel ? NULL : "MPII_Version_string");
	if (version)
		snprintf(planner->plan->product, sizeof(planner->plan->product), "%s %.*s", name,
			 (int)MIN(strcspn(version, " "), 24), version);
}

bool mpi_plan_mpich(struct planner *planner)
{
	struct mpi_notes *notes = (void *)planner->plan->notes;
	struct elf_file *file = planner->file;
	uint64_t return_comm, any_call;

	if (!symbol_function(file, "MPIR_Err_return_comm") && !symbol_function(file, "MPIR_Dup_fn"))
		return false;
	notes->family = mpi_has_standard_abi(file) ? FAMILY_STANDARD_ABI : FAMILY_MPICH;
	notes->marks_added_classes = symbol_find(file, "PMPI_Remove_error_class") ||
				     symbol_find(file, "MPIR_Remove_error_class_impl");
	plan_name(planner, notes->family);
	notes->speaks_pmix = symbol_imported(file, "PMIx_Init") || symbol_find(file, "PMIx_Init");
	mpich_find_layout(planner, (void *)planner->params, notes);

	return_comm = plan_error_returns(planner);
	any_call = symbol_function(file, "PMPI_Comm_rank");
	plan_hidden(planner, "MPIR_Handle_fatal_error", MPICH_OP_FATAL, return_comm, FATAL_TEXT);
	plan_hidden(planner, "MPIR_Err_Uninitialized", MPICH_OP_UNINITIALIZED, any_call,
		    UNINITIALIZED_TEXT);
	plan_file_errors(planner);
	plan_statuses(planner);
	mpi_plan_call(planner, "MPI_Comm_call_errhandler", MPICH_OP_CALL_COMM_HANDLER,
		      RETURN_UNSEEN);
	mpi_plan_call(planner, "MPI_Win_call_errhandler", MPICH_OP_CALL_WIN_HANDLER, RETURN_UNSEEN);
	mpi_plan_call(planner, "MPI_File_call_errhandler", MPICH_OP_CALL_FILE_HANDLER,
		      RETURN_UNSEEN);
	mpi_plan_call(planner, "MPI_Session_call_errhandler", MPICH_OP_CALL_SESSION_HANDLER,
		      RETURN_UNSEEN);
	mpi_plan_calls(planner, MPICH_OP_ABORT);
	return true;
}

bool mpi_can_locate(const char *name)
{
	static const char *const hidden[] = { "MPIR_Handle_fatal_error", "MPIR_Err_Uninitialized",
					      "MPIO_Err_return_file" };
	bool known = false;

	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		known |= !strcmp(name, hidden[i]);
	for (size_t i = 0; i < ARRAY_SIZE(error_returns); i++)
		known |= !strcmp(name, error_returns[i].name);
	return known;
}
