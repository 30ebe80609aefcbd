// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/stack.h"

#include "inspect/unwound.h"

/* Longer names and paths are cut. */
#define TEXT_SIZE_MAX 2048

struct walk {
	const struct stack_input *input;
	struct buf *answer;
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

static void add_frames(struct walk *walk, uint64_t address, bool is_exact, struct stack_frame frame)
{
	struct module *module;
	const struct location *location = stack_locate(walk->input, address - !is_exact, &module);

	frame.address = address;
	frame.mapping = stack_find_mapping(walk->input, address - !is_exact);
	if (frame.mapping == walk->input->mapping_count)
		frame.mapping = STACK_UNMAPPED;
	if (!location)
		put_frame(walk, &frame, &(struct located_place){}, NULL);
	for (size_t i = 0; location && i < location->place_count; i++) {
		frame.inlined = i + 1 < location->place_count;
		frame.has_offset = true;
		frame.offset = location->address + !is_exact - location->symbol_address;
		frame.line = location->places[i].line;
		put_frame(walk, &frame, &location->places[i], module_build_id(module));
	}
}

int inspect_stack(const struct inspect_input *input)
{
	__auto_free struct unwound *stack = stack_unwind(input);
	struct walk walk = { .input = stack->input, .answer = input->answer };

	if (stack->input->registers.callee)
		add_frames(&walk, stack->input->registers.callee, true, (struct stack_frame){});
	for (const struct stack_level *level = stack->levels; level < stack->levels + stack->count;
	     level++) {
		uint64_t sp = level->values[ARCH_SP_REGISTER];

		add_frames(&walk, level->ip, level->is_exact,
			   (struct stack_frame){ .sp = sp,
						 .interrupted_sp = level->is_exact ? sp : 0 });
	}
	if (stack->is_whole)
		walk.answer->data[walk.last_frame + offsetof(struct stack_frame, is_outermost)] =
			true;
	return 0;
}
