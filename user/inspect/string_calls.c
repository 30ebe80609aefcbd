// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/string_calls.h"

/* These bound the work on a file that was made to waste it. */
#define COPIES_MAX 32
#define INSTRUCTIONS_TO_CALL_MAX 16

/* Code at a fixed address names its strings outright, which scan_users() does not look for. */
static void find_absolute_users(struct elf_file *file, uint32_t address, address_set *users)
{
	uint64_t at = 0;

	for (int i = 0; i < COPIES_MAX && (at = elf_find_bytes(file, &address, 4, at)); i++)
		if (function_around(file, at).start)
			address_set_add(users, function_around(file, at).start);
}

/* The call that comes after the instruction at @index in a straight line, or 0. */
static uint64_t next_call(const listing *code, size_t index)
{
	for (int i = 0; i < INSTRUCTIONS_TO_CALL_MAX && index < code->count; i++) {
		const struct instruction *instruction = &code->items[index++];

		if (instruction->kind == INSTRUCTION_CALL)
			return instruction->address;
		if (instruction->kind == INSTRUCTION_RETURN)
			break;
		if (instruction->kind != INSTRUCTION_JUMP)
			continue;
		/* A compiler may share one call between two branches. */
		index = count_up_to(code->items, code->count, sizeof(*instruction),
				    instruction->target) -
			1;
		if (index >= code->count || code->items[index].address != instruction->target)
			break;
	}
	return 0;
}

static void find_calls(struct elf_file *file, uint64_t string, address_set *calls)
{
	address_set users = {};

	if (file->header->e_type == ET_EXEC)
		find_absolute_users(file, string, &users);
	if (!users.count)
		scan_users(file, string, 1, &users);
	vec_for_each(user, &users) {
		listing code = scan_function(file, *user);

		for (size_t i = 0; i < code.count; i++)
			if ((code.items[i].data ?: code.items[i].constant) == string &&
			    next_call(&code, i))
				address_set_add(calls, next_call(&code, i));
		free(code.items);
	}
	free(users.items);
}

bool plan_calls_with(struct planner *planner, const char *name, uint16_t op, const char *text)
{
	address_set calls = {};
	uint64_t string = 0;

	for (int i = 0; i < COPIES_MAX && CAN_SCAN_CODE &&
			(string = elf_find_bytes(planner->file, text, strlen(text) + 1, string));
	     i++)
		find_calls(planner->file, string, &calls);
	vec_for_each(call, &calls)
		plan_instruction(planner, name, op, *call);
	free(calls.items);
	return calls.count;
}
