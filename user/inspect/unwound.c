// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/unwound.h"

#include "inspect/unwind.h"

const struct location *stack_locate(const struct stack_input *input, uint64_t address,
				    struct module **module)
{
	uint32_t index = stack_find_mapping(input, address);
	const struct stack_mapping *mapping = stack_mappings(input) + index;

	*module = index < input->mapping_count ? module_get(mapping->module) : NULL;
	return *module ? module_locate(*module, address - mapping->start + mapping->offset) : NULL;
}

/* A stub only jumps on, so it is no frame. Not every linker gives it rules. */
static bool leave_stub(const struct unwound *stack, struct unwinder *unwinder)
{
	struct unwinder caller = *unwinder;

	if (unwind_wild_call(&caller) != UNWIND_CALLER)
		return false;
	unwind_restore_ip(&caller);
	if (stack_find_mapping(stack->input, caller.registers.ip - 1) >=
	    stack->input->mapping_count)
		return false;
	*unwinder = caller;
	return true;
}

static enum unwind_result step(struct unwound *stack, struct unwinder *unwinder,
			       bool *has_registers)
{
	uint64_t instruction = unwinder->registers.ip - !unwinder->ip_is_exact;
	bool is_mapped =
		stack_find_mapping(stack->input, instruction) < stack->input->mapping_count;
	const struct location *location;
	struct stack_level *level;
	struct module *module;

	/* A return address that leads to no code is no frame at all. */
	if (!is_mapped && !unwinder->ip_is_exact)
		return UNWIND_LOST;
	level = &stack->levels[stack->count++];
	level->ip = unwinder->registers.ip;
	level->is_exact = unwinder->ip_is_exact;
	level->has_registers = *has_registers;
	memcpy(level->values, unwinder->registers.values, sizeof(level->values));
	if (!is_mapped)
		return unwind_wild_call(unwinder);
	location = stack_locate(stack->input, instruction, &module);
	if (location && location->is_stub && level->is_exact && leave_stub(stack, unwinder)) {
		stack->count--;
		return UNWIND_CALLER;
	}
	*has_registers &= location && location->rules;
	return unwind_step(unwinder, location ? location->rules : NULL);
}

struct unwound *stack_unwind(const struct inspect_input *input)
{
	struct unwound *stack = xresize(NULL, 1, sizeof(*stack));
	const struct stack_input *head = input->data;
	const uint8_t *bytes = (const void *)(stack_mappings(head) + head->mapping_count);
	struct unwinder unwinder = {
		.registers = head->registers,
		.stack = bytes,
		.stack_size = (const uint8_t *)input->data + input->size - bytes,
		.ip_is_exact = !head->registers.callee,
	};
	enum unwind_result result = UNWIND_CALLER;
	bool has_registers = true;

	stack->input = head;
	stack->bytes = bytes;
	stack->size = unwinder.stack_size;
	stack->count = 0;
	unwinder.registers.values[ARCH_SP_REGISTER] = head->registers.sp;
	unwind_restore_ip(&unwinder);
	while (stack->count < MIN(head->depth, STACK_DEPTH_MAX) && result == UNWIND_CALLER)
		result = step(stack, &unwinder, &has_registers);
	stack->is_whole = result == UNWIND_OUTERMOST;
	return stack;
}

static bool code_at(const struct stack_input *input, uint64_t address, struct level_code *code)
{
	uint32_t index = stack_find_mapping(input, address);
	const struct stack_mapping *mapping = stack_mappings(input) + index;
	struct module *module = index < input->mapping_count ? module_get(mapping->module) : NULL;

	if (!module ||
	    !elf_code_address(module_file(module), address - mapping->start + mapping->offset,
			      &code->instruction))
		return false;
	code->module = mapping->module;
	code->file = module_file(module);
	code->bias = address - code->instruction;
	return true;
}

bool stack_code(const struct unwound *stack, size_t level, struct level_code *code)
{
	return code_at(stack->input, stack->levels[level].ip - !stack->levels[level].is_exact,
		       code);
}

bool stack_program(const struct unwound *stack, struct level_code *code)
{
	const struct stack_mapping *mappings = stack_mappings(stack->input), *lowest = mappings;

	for (uint32_t i = 0; i < stack->input->mapping_count; i++)
		lowest = mappings[i].start < lowest->start ? &mappings[i] : lowest;
	return stack->input->mapping_count &&
	       code_at(stack->input, (lowest->start + lowest->end) / 2, code);
}

const char *stack_symbol(const struct level_code *code, uint64_t address)
{
	struct module *module = module_get(code->module);

	return module ? module_symbol(module, address) : NULL;
}
