// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/plan.h"

#include "inspect/arch.h"
#include "inspect/debug_file.h"
#include "inspect/symbols.h"

static const char *const located_by_names[] = {
	[BY_SYMBOL] = "symbol", [BY_DEBUG_FILE] = "debug file", [BY_RELOCATION] = "relocation",
	[BY_SCAN] = "scan",	[BY_HAND] = "by hand",		[BY_TARGET] = "the program",
};

static const struct elf_file *debug_file(struct planner *planner)
{
	if (!planner->looked_for_debug && !planner->file->symtab.count)
		debug_file_open(&planner->debug, planner->file, 0);
	planner->looked_for_debug = true;
	return &planner->debug;
}

struct located plan_locate(struct planner *planner, const char *symbol)
{
	return (struct located){ symbol_function(planner->file, symbol), BY_SYMBOL };
}

static uint64_t hidden_function(const struct elf_file *file, const char *symbol)
{
	return symbol_function(file, symbol) ?: symbol_cxx_function(file, symbol);
}

struct located plan_locate_hidden(struct planner *planner, const char *name, const char *symbol)
{
	const struct plan_options *options = planner->options;
	uint64_t address;

	for (uint32_t i = 0; i < options->location_count; i++)
		if (!strcmp(options->locations[i].name, name))
			return (struct located){ options->locations[i].address, BY_HAND };
	address = hidden_function(planner->file, symbol);
	if (address)
		return (struct located){ address, BY_SYMBOL };
	return (struct located){ hidden_function(debug_file(planner), symbol), BY_DEBUG_FILE };
}

static uint64_t through_got(const struct elf_file *file, const Elf64_Sym *symbol)
{
	uint64_t entry = elf_got_entry(file, symbol);

	return entry ? entry | DATA_INDIRECT : 0;
}

uint64_t plan_variable(struct planner *planner, const char *name, uint64_t *size)
{
	const Elf64_Sym *symbol =
		symbol_find(planner->file, name) ?: symbol_find(debug_file(planner), name);

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
		return 0;
	if (size)
		*size = symbol->st_size;
	return through_got(planner->file, symbol) ?: symbol->st_value;
}

uint64_t plan_imported_variable(struct planner *planner, const char *name)
{
	const Elf64_Sym *symbol = symbol_imported(planner->file, name);

	return symbol ? through_got(planner->file, symbol) : 0;
}

void plan_missing(struct planner *planner, const char *name, const char *remedy)
{
	struct plan *plan = planner->plan;

	if (plan->missing_count == PLAN_MISSING_MAX)
		return;
	copy_string(plan->missing[plan->missing_count].name, name);
	copy_string(plan->missing[plan->missing_count].remedy, remedy);
	plan->missing_count++;
}

static uint64_t file_offset(const struct elf_file *file, uint64_t address)
{
	return (const uint8_t *)elf_at(file, address, 1) - file->data;
}

static void place(struct planned_probe *probe, const struct elf_file *file, uint64_t address)
{
	const void *code = elf_at(file, address, ARCH_BREAKPOINT_SIZE);

	probe->offset = file_offset(file, address);
	if (code)
		memcpy(&probe->code, code, ARCH_BREAKPOINT_SIZE);
}

static struct planned_probe *add(struct planner *planner, const char *name, uint16_t op,
				 uint64_t address, enum located_by by)
{
	struct planned_probe *probe = &planner->plan->probes[planner->plan->probe_count++];

	copy_string(probe->name, name);
	place(probe, planner->file, address);
	probe->function_offset = probe->offset;
	probe->located_by = by;
	probe->site =
		(struct site){ .runtime = planner->plan->runtime, .op = op, .address = address };
	memcpy(probe->site.params, planner->params, sizeof(planner->params));
	return probe;
}

/* Aliases, and functions that the linker has folded into one, must not be probed twice. */
static bool is_planned(const struct planner *planner, uint64_t address)
{
	for (uint32_t i = 0; i < planner->plan->probe_count; i++)
		if (planner->plan->probes[i].function_offset == file_offset(planner->file, address))
			return true;
	return false;
}

static const char *remedy_for(struct located where)
{
	if (where.address)
		return "its symbol does not lead to the start of a function; the file is damaged";
	if (CAN_SCAN_CODE)
		return "not found; install the library's debug file, or give --symbol-path or --locate";
	return "hidden, and code is scanned on x86-64 only; install the library's debug file, or give --symbol-path or --locate";
}

bool plan_can_probe_returns(struct planner *planner, uint64_t function)
{
	address_set returns = {};
	bool complete = scan_returns(planner->file, function, &returns);

	free(returns.items);
	return complete;
}

void plan_product(struct planner *planner, const char *name, const char *version_symbol)
{
	const Elf64_Sym *symbol =
		version_symbol ? symbol_find(planner->file, version_symbol) : NULL;
	const char *version = symbol ? elf_string_at(planner->file, symbol->st_value) : NULL;

	snprintf(planner->plan->product, sizeof(planner->plan->product), "%s%s%.24s", name,
		 version ? " " : "", version ?: "");
}

/*
 * A debugger's breakpoint goes on a function's first instruction, and the kernel would take its
 * trap for ours. A return probe has to stay where the stack pointer is that of the call.
 */
static void leave_room_for_debuggers(struct planned_probe *probe, struct elf_file *file)
{
	struct first_step step = scan_first_step(file, probe->site.address);

	probe->is_at_entry = !step.size || (step.pushed && probe->site.returns == RETURN_PROBED);
	if (probe->is_at_entry)
		return;
	probe->site.skipped = step.size;
	probe->site.pushed = step.pushed;
	place(probe, file, probe->site.address + step.size);
}

void plan_function(struct planner *planner, const char *name, uint16_t op, struct located where,
		   enum return_kind returns)
{
	struct elf_file *file = planner->file;
	struct planned_probe *probe;
	address_set exits = {};
	uint64_t point;

	if (!function_starts_at(file, where.address)) {
		__auto_free char *misplaced = xformat(
			"no function starts at %#jx, which --locate gives; take the address from nm",
			(uintmax_t)where.address);

		plan_missing(planner, name, where.by == BY_HAND ? misplaced : remedy_for(where));
		return;
	}
	if (is_planned(planner, where.address))
		return;
	if (returns == RETURN_PROBED && !planner->options->return_probes_are_safe)
		returns = plan_can_probe_returns(planner, where.address) ? RETURN_INSTRUCTIONS :
									   RETURN_UNSEEN;
	if (returns == RETURN_INSTRUCTIONS)
		scan_returns(file, where.address, &exits);
	point = scan_probe_point(file, where.address);

	if (planner->plan->probe_count + 1 + exits.count > PLAN_PROBES_MAX ||
	    (returns == RETURN_INSTRUCTIONS && (!exits.count || address_set_has(&exits, point)))) {
		plan_missing(planner, name, "its return instructions could not be probed");
	} else {
		probe = add(planner, name, op, point, where.by);
		probe->function_offset = file_offset(file, where.address);
		probe->site.returns = returns;
		probe->site.past_entry = point - where.address;
		if (point == where.address)
			leave_room_for_debuggers(probe, file);
		vec_for_each(exit, &exits)
			if (!is_planned(planner, *exit))
				add(planner, name, op, *exit, BY_SCAN)->is_return_instruction =
					true;
	}
	free(exits.items);
}

bool plan_string_uses(struct planner *planner, const char *name, uint16_t op, uint64_t function,
		      const char *text)
{
	address_set uses = {};

	scan_string_uses(planner->file, function, text, &uses);
	vec_for_each(use, &uses)
		plan_instruction(planner, name, op, *use);
	free(uses.items);
	return uses.count;
}

void plan_instruction(struct planner *planner, const char *name, uint16_t op, uint64_t address)
{
	if (!address || is_planned(planner, address))
		return;
	if (planner->plan->probe_count < PLAN_PROBES_MAX)
		add(planner, name, op, address, BY_SCAN);
	else
		plan_missing(planner, name, "the library needs too many probes");
}

bool plan_validate(struct plan *plan)
{
	if (plan->probe_count > PLAN_PROBES_MAX || plan->missing_count > PLAN_MISSING_MAX)
		return false;
	end_string(plan->product);
	end_string(plan->build_id);
	for (uint32_t i = 0; i < plan->missing_count; i++) {
		end_string(plan->missing[i].name);
		end_string(plan->missing[i].remedy);
	}
	for (uint32_t i = 0; i < plan->probe_count; i++) {
		end_string(plan->probes[i].name);
		plan->probes[i].site.runtime = plan->runtime;
		if (plan->probes[i].located_by >= ARRAY_SIZE(located_by_names))
			return false;
	}
	return true;
}

const char *plan_located_by(const struct planned_probe *probe)
{
	return located_by_names[probe->located_by];
}
