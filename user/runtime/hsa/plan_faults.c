// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in ROCr's handlers of faults, which it does not export. */
#include "runtime/hsa/locate.h"

#define TEXT(text) text, sizeof(text) - 1

/* How AqlQueue::ExceptionHandler()'s table of errors and their statuses starts. */
static const uint32_t queue_errors[] = { 1, 0x1016, 2, 0x1016, 3, 0x1016, 4, 42 };

/* Each is the only function that refers to these bytes, in ROCr 5.2 to 7.2. */
static const struct handler {
	enum hsa_action action;
	const char *symbol;
	const void *constant;
	size_t size;
	bool is_optional; /* ROCr 5.2 lacks it */
} handlers[] = {
	{ HSA_MEMORY_FAULT, "VMFaultHandler", TEXT("Memory access fault by GPU"), false },
	{ HSA_HARDWARE_FAULT, "HwExceptionHandler", TEXT("HW Exception by GPU"), true },
	{ HSA_QUEUE_EXCEPTION, "_ZN4rocr3AMD8AqlQueue16ExceptionHandlerElPv", queue_errors,
	  sizeof(queue_errors), false },
	/* The exported function of that name only jumps here, and ROCr itself bypasses it. */
	{ HSA_STATUS_TEXT, "_ZN4rocr3HSA17hsa_status_stringE12hsa_status_tPPKc",
	  TEXT("HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: "), false },
};

static struct located locate(struct planner *planner, const struct handler *handler)
{
	struct located where = plan_locate_hidden(planner, hsa_function_for(handler->action)->name,
						  handler->symbol);
	address_set users;

	if (where.address)
		return where;
	users = locate_users(planner->file, handler->constant, handler->size);
	where = (struct located){ users.count == 1 ? *users.items : 0, BY_SCAN };
	free(users.items);
	return where;
}

uint64_t hsa_locate_runtime(struct planner *planner)
{
	return plan_variable(planner, "_ZN4rocr4core7Runtime18runtime_singleton_E", NULL) ?:
		       locate_favourite_variable(planner->file, locate(planner, handlers).address);
}

void hsa_plan_faults(struct planner *planner)
{
	for (const struct handler *handler = handlers; handler < handlers + ARRAY_SIZE(handlers);
	     handler++) {
		const struct hsa_function *function = hsa_function_for(handler->action);
		struct located where = locate(planner, handler);

		if (where.address || !handler->is_optional ||
		    elf_find_bytes(planner->file, handler->constant, handler->size, 0))
			plan_function(planner, function->name, hsa_select(planner, function), where,
				      RETURN_UNSEEN);
	}
}
