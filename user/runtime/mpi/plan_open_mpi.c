// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in Open MPI, which exports all that we need. */
#include "inspect/string_calls.h"
#include "inspect/symbols.h"
#include "runtime/mpi/mpi.h"

/* An ompi_mpi_errcode_t is an object's header, two ints and MPI_MAX_ERROR_STRING characters. */
#define ERROR_CODE_BODY_SIZE (8 + 256)
#define LAYOUT_SIZE_MAX 512

/* Debug builds and other architectures change these sizes, so the symbols are asked. */
static void find_layout(struct planner *planner)
{
	struct ompi_layout *layout = (void *)planner->params;
	uint64_t array_size = 0, code_size = 0;

	layout->error_codes = plan_variable(planner, "ompi_mpi_errcodes", &array_size);
	layout->comm_null = plan_variable(planner, "ompi_mpi_comm_null", NULL);
	layout->state = plan_variable(planner, "ompi_mpi_state", NULL);
	layout->instances = plan_variable(planner, "ompi_instance_count", NULL);
	plan_variable(planner, "ompi_err_unknown", &code_size);
	if (code_size > ERROR_CODE_BODY_SIZE && MAX(code_size, array_size) < LAYOUT_SIZE_MAX) {
		layout->object_header = code_size - ERROR_CODE_BODY_SIZE;
		layout->array_size = array_size;
	}
	if (!layout->error_codes || !layout->object_header)
		plan_missing(planner, "ompi_mpi_errcodes",
			     "errors will have no message; install the library's debug file");
}

/* From 6.0, the MPI functions are in a library for each ABI, and all else in libopen_mpi. */
static bool plan_bindings(struct planner *planner)
{
	struct mpi_notes *notes = (void *)planner->plan->notes;
	struct ompi_layout *layout = (void *)planner->params;

	if (!plan_locate(planner, "PMPI_Abort").address ||
	    !symbol_imported(planner->file, "ompi_errhandler_invoke"))
		return false;
	notes->family = mpi_has_standard_abi(planner->file) ? FAMILY_STANDARD_ABI : FAMILY_OPEN_MPI;
	plan_product(planner, "Open MPI (bindings)", NULL);
	layout->comm_null = plan_imported_variable(planner, "ompi_mpi_comm_null");
	mpi_plan_calls(planner, OMPI_OP_ABORT);
	return true;
}

bool mpi_plan_open_mpi(struct planner *planner)
{
	static const char fatal[] = "ompi_mpi_errors_are_fatal_comm_handler";
	static const char abort[] = "ompi_mpi_errors_abort_comm_handler";
	struct located invoke = plan_locate(planner, "ompi_errhandler_invoke");

	if (!invoke.address)
		return plan_bindings(planner);
	((struct mpi_notes *)planner->plan->notes)->family = FAMILY_OPEN_MPI;
	plan_product(planner, "Open MPI", "ompi_version_string");
	find_layout(planner);
	plan_function(planner, "ompi_errhandler_invoke", OMPI_OP_INVOKE, invoke, RETURN_UNSEEN);
	plan_function(planner, fatal, OMPI_OP_FATAL, plan_locate_hidden(planner, fatal, fatal),
		      RETURN_UNSEEN);
	/* From 5.0. */
	if (plan_locate(planner, abort).address)
		plan_function(planner, abort, OMPI_OP_FATAL, plan_locate(planner, abort),
			      RETURN_UNSEEN);
	plan_calls_with(planner, "MPI_Init:failed", OMPI_OP_INIT_FAILS,
			"mpi_init:startup:internal-failure");
	mpi_plan_calls(planner, OMPI_OP_ABORT);
	return true;
}
