// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in ROCr, and in HIP. */
#include "inspect/symbols.h"
#include "runtime/hsa/locate.h"

#define R_DEBUG "_amdgpu_r_debug"
#define ROCR_VERSION_MARK "ROCR BUILD ID: \""
/* Generic targets came with code object version 6. */
#define GENERIC_TARGET "gfx9-generic"
#define REFUSAL_TEXTS_MAX 16

uint16_t hsa_select(struct planner *planner, const struct hsa_function *function)
{
	((struct hsa_layout *)planner->params)->shape = hsa_shape_of(function);
	return function - hsa_functions;
}

static void plan_call(struct planner *planner, const struct hsa_function *function,
		      struct located where)
{
	enum return_kind returns = hsa_return_kind(function);

	if (returns == RETURN_INSTRUCTIONS && !plan_can_probe_returns(planner, where.address))
		returns = RETURN_UNSEEN;
	plan_function(planner, function->name, hsa_select(planner, function), where, returns);
}

static void plan_exports(struct planner *planner, enum function_home home)
{
	for (size_t i = 0; i < hsa_function_count; i++) {
		const struct hsa_function *function = &hsa_functions[i];
		struct located where = plan_locate(planner, function->name);

		if (function->home == home && where.address)
			plan_call(planner, function, where);
	}
}

static void plan_loader_table(struct planner *planner)
{
	uint64_t scanned[HSA_LOADER_TABLE_ENTRIES] = {};
	bool has_scanned = false;

	for (size_t i = 0; i < HSA_LOADER_TABLE_ENTRIES; i++) {
		const struct hsa_function *function = &hsa_functions[i];
		struct located where = plan_locate_hidden(planner, function->name, function->name);

		if (!where.address && !has_scanned) {
			locate_loader_table(planner->file, scanned);
			has_scanned = true;
		}
		if (!where.address)
			where = (struct located){ scanned[i], BY_SCAN };
		plan_call(planner, function, where);
	}
}

static void plan_debug_break(struct planner *planner, const Elf64_Sym *symbol, uint64_t r_debug)
{
	const struct hsa_function *function = hsa_function_for(HSA_DEBUG_BREAK);
	struct located where = plan_locate_hidden(planner, function->name, "_loader_debug_state");
	uint64_t member = symbol->st_value + offsetof(struct debug_list, break_address);

	if (!where.address)
		where = (struct located){ elf_pointer(planner->file, member), BY_RELOCATION };
	/* From ROCr 6.3, hsa_init() sets it. */
	if (!where.address)
		where = (struct located){ locate_debug_break(planner->file, r_debug), BY_SCAN };
	plan_call(planner, function, where);
}

/* The runtime's own version, which is not that of the ROCm release. */
static void name_rocr(struct planner *planner)
{
	uint64_t mark =
		elf_find_bytes(planner->file, ROCR_VERSION_MARK, strlen(ROCR_VERSION_MARK), 0);
	const char *version =
		mark ? elf_string_at(planner->file, mark + strlen(ROCR_VERSION_MARK)) : NULL;
	int length = version ? (int)strspn(version, "0123456789.") : 0;

	snprintf(planner->plan->product, sizeof(planner->plan->product), "ROCr%s%.*s",
		 length ? " " : "", length, version ?: "");
}

static bool plan_rocr(struct planner *planner)
{
	struct hsa_notes *notes = (void *)planner->plan->notes;
	const Elf64_Sym *symbol = symbol_find(planner->file, R_DEBUG);

	/* A program that refers to the variable has a copy of it, but not the functions. */
	if (!symbol || !symbol_function(planner->file, "hsa_executable_freeze"))
		return false;
	name_rocr(planner);
	notes->r_debug = plan_variable(planner, R_DEBUG, NULL);
	((struct hsa_layout *)planner->params)->r_debug = notes->r_debug;
	((struct hsa_layout *)planner->params)->runtime = hsa_locate_runtime(planner);
	notes->newest_version =
		elf_find_bytes(planner->file, GENERIC_TARGET, strlen(GENERIC_TARGET), 0) ? 6 : 5;
	plan_loader_table(planner);
	plan_exports(planner, IN_ROCR_EXPORTS);
	plan_debug_break(planner, symbol, notes->r_debug);
	hsa_plan_faults(planner);
	return true;
}

/* HIP prints such a text, and then aborts. */
static void plan_fatal_refusals(struct planner *planner, const char *start)
{
	const struct hsa_function *function = hsa_function_for(HIP_REFUSAL);
	struct elf_file *file = planner->file;
	uint64_t at = 0;

	for (int i = 0; i < REFUSAL_TEXTS_MAX; i++) {
		address_set users = {};
		const char *text;

		at = elf_find_bytes(file, start, strlen(start), at);
		text = at ? elf_string_at(file, at - 1) : NULL;
		if (!text)
			break;
		/* A macro has put it in quotes. */
		scan_users(file, at - (*text == '"'), 1, &users);
		vec_for_each(user, &users)
			plan_string_uses(planner, function->name, hsa_select(planner, function),
					 *user, text + (*text != '"'));
		free(users.items);
	}
}

/*
 * From HIP 5.7, the function that looks into a fat binary returns an error that the program may
 * never get. Its message is logged only on request, but shows which function that is.
 */
static void plan_unbundling(struct planner *planner)
{
	static const char *const messages[] = { "Cannot find CO in the bundle",
						"No compatible code objects found" };
	const struct hsa_function *function = hsa_function_for(HIP_UNBUNDLE);
	const struct hsa_function *fatal = hsa_function_for(HIP_REFUSAL);

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		address_set users = locate_users(planner->file, messages[i], strlen(messages[i]));

		vec_for_each(user, &users) {
			plan_call(planner, function, (struct located){ *user, BY_SCAN });
			/* HIP 6.3 aborts with this while it cleans up after refusing a file. */
			plan_string_uses(planner, fatal->name, hsa_select(planner, fatal), *user,
					 "Cannot unmap the file");
		}
		free(users.items);
	}
}

static bool plan_hip(struct planner *planner)
{
	if (!symbol_function(planner->file, "__hipRegisterFatBinary") ||
	    !symbol_function(planner->file, "hipModuleLoadData"))
		return false;
	plan_product(planner, "HIP", NULL);
	plan_exports(planner, IN_HIP_EXPORTS);
	plan_fatal_refusals(planner, "hipErrorNoBinaryForGpu: ");
	plan_unbundling(planner);
	return true;
}

bool hsa_plan(struct planner *planner)
{
	return plan_rocr(planner) || plan_hip(planner);
}
