// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/stack.h"

#include "inspect/arch.h"
#include "inspect/module.h"
#include "inspect/unwind.h"

/* Longer names and paths are cut. */
#define TEXT_SIZE_MAX 2048

struct walk {
	const struct stack_input *input;
	struct buf *answer;
	uint64_t sp, interrupted_sp; /* for the frames that are added next */
	size_t last_frame; /* its offset in the answer */
};

uint32_t stack_find_mapping(const struct stack_input *input, uint64_t address)
{
	const struct stack_mapping *mappings = stack_mappings(input);
	uint32_t index = 0;

	while (index < input->mapping_count &&
	       (address < mappings[index].start || address >= mappings[index].end))
		index++;
	return index;
}

static void put_text(struct buf *answer, const char *text)
{
	buf_put(answer, text, text ? strnlen(text, TEXT_SIZE_MAX) : 0);
	buf_putc(answer, '\0');
}

static void put_frame(struct walk *walk, const struct stack_frame *frame,
		      const struct located_place *place, const char *build_id)
{
	walk->last_frame = walk->answer->size;
	buf_put(walk->answer, frame, sizeof(*frame));
	put_text(walk->answer, place->symbol);
	put_text(walk->answer, place->file);
	put_text(walk->answer, build_id);
}

/* Returns false if @address is in no mapped code. A return address is then no frame at all. */
static bool add_frames(struct walk *walk, uint64_t address, bool is_exact, Dwarf_Frame **rules)
{
	uint64_t instruction = address - !is_exact;
	struct stack_frame frame = { address, .sp = walk->sp,
				     .interrupted_sp = walk->interrupted_sp,
				     .mapping = stack_find_mapping(walk->input, instruction) };
	const struct stack_mapping *mapping = stack_mappings(walk->input) + frame.mapping;
	const struct location *location = NULL;
	struct module *module;

	if (frame.mapping == walk->input->mapping_count) {
		frame.mapping = STACK_UNMAPPED;
		if (is_exact)
			put_frame(walk, &frame, &(struct located_place){}, NULL);
		return false;
	}
	module = module_get(mapping->module);
	if (module)
		location = module_locate(module, instruction - mapping->start + mapping->offset);
	*rules = location ? location->rules : NULL;
	if (!location) {
		put_frame(walk, &frame, &(struct located_place){}, NULL);
		return true;
	}
	for (size_t i = 0; i < location->place_count; i++) {
		frame.inlined = i + 1 < location->place_count;
		frame.has_offset = true;
		frame.offset = location->address + !is_exact - location->symbol_address;
		frame.line = location->places[i].line;
		put_frame(walk, &frame, &location->places[i], module_build_id(module));
	}
	return true;
}

int inspect_stack(const struct inspect_input *input)
{
	const struct stack_input *head = input->data;
	struct walk walk = { .input = head, .answer = input->answer };
	const uint8_t *stack = (const void *)(stack_mappings(head) + head->mapping_count);
	struct unwinder unwinder = {
		.registers = head->registers,
		.stack = stack,
		.stack_size = (const uint8_t *)input->data + input->size - stack,
		.ip_is_exact = !head->registers.callee,
	};
	enum unwind_result result = UNWIND_CALLER;
	Dwarf_Frame *rules;

	unwinder.registers.values[ARCH_SP_REGISTER] = head->registers.sp;
	if (head->registers.callee)
		add_frames(&walk, head->registers.callee, true, &rules);
	unwind_restore_ip(&unwinder);
	for (uint32_t depth = 0; depth < head->depth && result == UNWIND_CALLER; depth++) {
		walk.sp = unwinder.registers.values[ARCH_SP_REGISTER];
		walk.interrupted_sp = unwinder.ip_is_exact ? walk.sp : 0;
		if (add_frames(&walk, unwinder.registers.ip, unwinder.ip_is_exact, &rules))
			result = unwind_step(&unwinder, rules);
		else
			result = unwinder.ip_is_exact ? unwind_wild_call(&unwinder) : UNWIND_LOST;
	}
	if (result == UNWIND_OUTERMOST)
		walk.answer->data[walk.last_frame + offsetof(struct stack_frame, is_outermost)] =
			true;
	return 0;
}
