// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/hsa/locate.h"

/* The code that fills the table, and the functions in it, each lie this close together. */
#define FILLING_CODE_SIZE 192
#define TABLE_FUNCTIONS_SPAN 0x2000
#define GET_INFO_INDEX 4
#define DEBUG_BREAK_SIZE_MAX 48
#define CANDIDATES_MAX 256
#define COPIES_MAX 4

/* Adds the functions whose addresses an instruction takes, directly or from a constant. */
static void add_named_functions(struct elf_file *file, const struct instruction *instruction,
				address_set *functions)
{
	if (!instruction->data || instruction->writes_data)
		return;
	if (instruction->kind == INSTRUCTION_ADDRESS) {
		if (function_starts_at(file, instruction->data))
			address_set_add(functions, instruction->data);
		return;
	}
	for (size_t at = 0; at + sizeof(uint64_t) <= instruction->data_size;
	     at += sizeof(uint64_t)) {
		uint64_t pointer = elf_pointer(file, instruction->data + at);

		if (instruction->kind == INSTRUCTION_OTHER && function_starts_at(file, pointer))
			address_set_add(functions, pointer);
	}
}

static bool compares_with(const listing *code, uint64_t low, uint64_t high)
{
	vec_for_each(instruction, code)
		if (instruction->kind == INSTRUCTION_COMPARE && instruction->constant >= low &&
		    instruction->constant <= high)
			return true;
	return false;
}

/*
 * Compilers keep the functions in the order of the source, which is the table's. As a check, the
 * one in get_info's place, and not its mirror image, must range over the twelve attributes.
 */
static bool is_in_table_order(struct elf_file *file, const uint64_t *table)
{
	listing info = scan_function(file, table[GET_INFO_INDEX]);
	listing mirror = scan_function(file, table[HSA_LOADER_TABLE_ENTRIES - 1 - GET_INFO_INDEX]);
	bool in_order = compares_with(&info, HSA_INFO_URI - 1, HSA_INFO_URI) &&
			!compares_with(&mirror, HSA_INFO_URI - 1, HSA_INFO_URI);

	free(info.items);
	free(mirror.items);
	return in_order && table[HSA_LOADER_TABLE_ENTRIES - 1] - table[0] < TABLE_FUNCTIONS_SPAN;
}

/* Adds the functions of each run of code that names just a table's worth of them. */
static void find_tables(struct elf_file *file, const listing *code, address_set *found)
{
	struct use {
		uint64_t address, function;
	};
	VEC(struct use) uses = {};

	vec_for_each(instruction, code) {
		address_set named = {};

		add_named_functions(file, instruction, &named);
		vec_for_each(function, &named)
			*vec_add(&uses) = (struct use){ instruction->address, *function };
		free(named.items);
	}
	vec_for_each(first, &uses) {
		address_set run = {};

		for (struct use *use = first; use < uses.items + uses.count &&
					      use->address - first->address < FILLING_CODE_SIZE &&
					      run.count < HSA_LOADER_TABLE_ENTRIES;
		     use++)
			address_set_add(&run, use->function);
		sort_by_first_word(run.items, run.count, sizeof(*run.items));
		if (run.count == HSA_LOADER_TABLE_ENTRIES && is_in_table_order(file, run.items))
			vec_for_each(function, &run)
				address_set_add(found, *function);
		free(run.items);
	}
	free(uses.items);
}

/* Whether these bytes, just before the extension's id, can be the start of a cmp. */
static bool may_be_compare(const uint8_t *before)
{
	return before && (before[1] == 0x3d || (before[0] == 0x81 && before[1] >= 0xf8));
}

bool locate_loader_table(struct elf_file *file, uint64_t table[HSA_LOADER_TABLE_ENTRIES])
{
	const uint16_t id = HSA_LOADER_EXTENSION;
	address_set candidates = {}, found = {};
	bool is_unique;

	/* hsa_system_get_major_extension_table() compares its argument with the id. */
	for (uint64_t at = 0; CAN_SCAN_CODE && candidates.count < CANDIDATES_MAX &&
			      (at = elf_find_bytes(file, &id, sizeof(id), at));)
		if (may_be_compare(elf_at(file, at - 2, 2)))
			address_set_add(&candidates, function_around(file, at).start);
	vec_for_each(candidate, &candidates) {
		listing code = scan_function(file, *candidate);

		if (compares_with(&code, id, id))
			find_tables(file, &code, &found);
		free(code.items);
	}
	is_unique = found.count == HSA_LOADER_TABLE_ENTRIES;
	if (is_unique)
		memcpy(table, found.items, found.count * sizeof(*table));
	free(candidates.items);
	free(found.items);
	return is_unique;
}

/* Freezing and destroying each call it twice. */
static bool is_debug_break(struct elf_file *file, uint64_t function, const address_set *users)
{
	struct extent extent = function_around(file, function);
	size_t calls = 0;

	if (extent.end - extent.start > DEBUG_BREAK_SIZE_MAX)
		return false;
	vec_for_each(user, users) {
		listing code = scan_function(file, *user);

		vec_for_each(instruction, &code)
			calls += instruction->target == function;
		free(code.items);
	}
	return calls >= 4;
}

uint64_t locate_debug_break(struct elf_file *file, uint64_t r_debug)
{
	address_set users = {}, named = {};
	uint64_t found = 0;
	size_t matches = 0;

	scan_users(file, r_debug & ~DATA_INDIRECT,
		   r_debug & DATA_INDIRECT ? sizeof(uint64_t) : sizeof(struct debug_list), &users);
	vec_for_each(user, &users) {
		listing code = scan_function(file, *user);

		vec_for_each(instruction, &code)
			add_named_functions(file, instruction, &named);
		free(code.items);
	}
	vec_for_each(function, &named) {
		if (is_debug_break(file, *function, &users)) {
			found = *function;
			matches++;
		}
	}
	free(users.items);
	free(named.items);
	return matches == 1 ? found : 0;
}

address_set locate_users(struct elf_file *file, const void *constant, size_t size)
{
	address_set users = {};
	uint64_t at = 0;

	/* A compiler may start a loop over a table from its second member. */
	for (int i = 0; i < COPIES_MAX && (at = elf_find_bytes(file, constant, size, at)); i++)
		scan_users(file, at, sizeof(uint64_t) + 1, &users);
	return users;
}

uint64_t locate_favourite_variable(struct elf_file *file, uint64_t function)
{
	listing code = scan_function(file, function);
	address_set variables = {};
	uint64_t favourite = 0;
	size_t most = 0;

	vec_for_each(instruction, &code)
		if (instruction->data && elf_segment_at(file, instruction->data) &&
		    !elf_at(file, instruction->data, 1))
			address_set_add(&variables, instruction->data);
	vec_for_each(variable, &variables) {
		size_t uses = 0;

		vec_for_each(instruction, &code)
			uses += instruction->data == *variable;
		favourite = uses > most ? *variable : favourite;
		most = MAX(most, uses);
	}
	free(variables.items);
	free(code.items);
	return favourite;
}
