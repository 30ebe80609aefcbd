// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/flow/arguments.h"

#include "inspect/callee.h"
#include "inspect/flow/flow.h"
#include "inspect/functions.h"
#include "inspect/symbols.h"

/* How many frames to either side of the call are asked, and how many pointers are followed. */
#define REACH 4
#define LOADS_DEEP_MAX 2
#define KEPT_FLOWS 64
/* Anything smaller could be equal by chance. */
#define TELLING_VALUE_MIN 0x10000

struct followed_frame {
	bool was_tried, is_known;
	bool is_called_directly; /* so it got what the frame outside it passed */
	uint64_t bias;
	struct flow_state state;
};

struct arguments {
	const struct unwound *stack;
	size_t level;
	bool is_own;
	struct followed_frame frames[2 * REACH + 1];
};

/* Where else a value may be looked for. */
struct search {
	bool inward, outward;
	int loads;
};

/* Ranks wait in few places, and following a large function takes milliseconds. */
static struct kept_flow {
	uint64_t module, entry, address;
	bool is_known;
	struct flow_state state;
} kept_flows[KEPT_FLOWS];
static size_t kept_count;

static bool follow(const struct level_code *code, uint64_t entry, struct flow_state *state)
{
	struct kept_flow *kept = kept_flows, *end = kept + MIN(kept_count, KEPT_FLOWS);

	while (kept < end && (kept->module != code->module || kept->entry != entry ||
			      kept->address != code->instruction))
		kept++;
	if (kept == end) {
		kept = &kept_flows[kept_count++ % KEPT_FLOWS];
		*kept = (struct kept_flow){ code->module, entry, .address = code->instruction };
		kept->is_known = flow_follow(code->file, entry, code->instruction, &kept->state);
	}
	*state = kept->state;
	return kept->is_known;
}

/* Where the frame outside @level has called, if that is in the module of @level. Otherwise 0. */
static uint64_t called_entry(const struct unwound *stack, size_t level)
{
	__auto_free char *import = NULL;
	struct level_code outer, own;
	struct callee callee;

	if (level + 1 == stack->count || stack->levels[level + 1].is_exact ||
	    !stack_code(stack, level + 1, &outer))
		return 0;
	callee = callee_before(outer.file, outer.instruction + 1);
	import = callee.import ? xstring(callee.import) : NULL;
	if (!stack_code(stack, level, &own))
		return 0;
	if (import)
		return symbol_function(own.file, import);
	return own.module == outer.module ? callee.address : 0;
}

/* The unwinding tables know the frame's size too, and a path that is none would show there. */
static bool agrees_with_unwinding(const struct unwound *stack, size_t level,
				  const struct flow_state *state)
{
	struct flow_value sp = state->registers[ARCH_SP_REGISTER];

	return level + 1 == stack->count || sp.base != BASE_ENTRY_SP ||
	       stack->levels[level].values[ARCH_SP_REGISTER] - sp.addend + ARCH_CALL_PUSHES ==
		       stack->levels[level + 1].values[ARCH_SP_REGISTER];
}

/* NULL where nothing is known. */
static const struct followed_frame *frame_at(struct arguments *arguments, size_t level)
{
	const struct unwound *stack = arguments->stack;
	size_t index = level + REACH - arguments->level;
	struct followed_frame *frame;
	struct level_code code;
	uint64_t entry, start;

	if (level >= stack->count || index >= ARRAY_SIZE(arguments->frames) ||
	    !stack->levels[level].has_registers)
		return NULL;
	frame = &arguments->frames[index];
	if (frame->was_tried)
		return frame->is_known ? frame : NULL;
	frame->was_tried = true;
	entry = called_entry(stack, level);
	if (!stack_code(stack, level, &code))
		return NULL;
	start = function_around(code.file, code.instruction).start;
	/* The arguments are then those of this function, and not of one that has jumped to it. */
	if (arguments->is_own && level == arguments->level && entry != start)
		entry = 0;
	frame->bias = code.bias;
	frame->is_called_directly = entry && follow(&code, entry, &frame->state);
	frame->is_known = (frame->is_called_directly || (function_starts_at(code.file, start) &&
							 follow(&code, start, &frame->state))) &&
			  agrees_with_unwinding(stack, level, &frame->state);
	return frame->is_known ? frame : NULL;
}

static struct recovered read_memory(const struct arguments *arguments, size_t level,
				    struct recovered address, size_t size)
{
	const struct unwound *stack = arguments->stack;
	struct recovered result = { .is_narrow = size < sizeof(uint64_t) };
	uint64_t at = address.value - stack->input->registers.sp;
	const void *stored = NULL;

	if (!address.is_known || address.is_narrow || size > sizeof(result.value))
		return result;
	if (at < stack->size && size <= stack->size - at)
		stored = stack->bytes + at;
	/* Fortran passes its constants by address. */
	for (size_t i = level; !stored && i < MIN(level + REACH, stack->count); i++) {
		struct level_code code;
		const Elf64_Phdr *segment =
			stack_code(stack, i, &code) ?
				elf_segment_at(code.file, address.value - code.bias) :
				NULL;

		if (segment && !(segment->p_flags & PF_W))
			stored = elf_at(code.file, address.value - code.bias, size);
	}
	if (stored)
		memcpy(&result.value, stored, size);
	result.is_known = stored;
	return result;
}

/* @found is the value of @held, which has the base of @wanted. */
static struct recovered derive(struct recovered found, struct flow_value held,
			       struct flow_value wanted)
{
	found.value += wanted.addend - held.addend;
	found.is_narrow |= held.is_narrow || wanted.is_narrow;
	return found;
}

/* A pointer needs all of its bits, so the search goes on after only some. */
static bool is_whole(struct recovered *best, struct recovered found)
{
	if (found.is_known && (!best->is_known || !found.is_narrow))
		*best = found;
	return best->is_known && !best->is_narrow;
}

static struct recovered find_in_registers(const struct stack_level *level,
					  const struct flow_state *state, struct flow_value wanted)
{
	struct recovered best = {};

	for (unsigned int i = 0; i < FLOW_REGISTERS; i++)
		if (state->registers[i].base == wanted.base &&
		    (level->is_exact || ARCH_KEPT_REGISTERS & 1ULL << i) &&
		    is_whole(&best, derive((struct recovered){ level->values[i], .is_known = true },
					   state->registers[i], wanted)))
			break;
	return best;
}

static struct recovered find_in_frame(const struct arguments *arguments, size_t level,
				      const struct followed_frame *frame, struct flow_value wanted)
{
	const struct stack_level *unwound = &arguments->stack->levels[level];
	const struct flow_state *state = &frame->state;
	struct recovered best;

	if (wanted.base == BASE_ZERO || wanted.base == BASE_IMAGE)
		return (struct recovered){ wanted.addend +
						   (wanted.base == BASE_IMAGE ? frame->bias : 0),
					   true, wanted.is_narrow };
	best = find_in_registers(unwound, state, wanted);
	for (const struct flow_slot *slot = state->slots; slot < state->slots + state->slot_count;
	     slot++) {
		struct flow_value place = { slot->offset, .base = BASE_ENTRY_SP };

		if (slot->value.base == wanted.base && flow_keeps_slot(state, slot) &&
		    is_whole(&best, derive(read_memory(arguments, level,
						       find_in_registers(unwound, state, place),
						       slot->size),
					   slot->value, wanted)))
			break;
	}
	return best;
}

static struct recovered find(struct arguments *arguments, size_t level, struct flow_value wanted,
			     struct search search);

static struct flow_value incoming(unsigned int number)
{
	return (struct flow_value){ .base = BASE_ARGUMENT + number };
}

/*
 * Whether @level has got an argument as the frame outside it passed it. After a call through a
 * pointer, another function may have come between. None has moved this argument if a later one is
 * the same on both sides.
 */
static bool has_got(struct arguments *arguments, size_t level, unsigned int number)
{
	const struct followed_frame *inner = frame_at(arguments, level),
				    *outer = frame_at(arguments, level + 1);
	bool has_witness = false;

	if (!inner || !outer || arguments->stack->levels[level + 1].is_exact)
		return false;
	for (unsigned int i = 0; i < FLOW_ARGUMENTS && !inner->is_called_directly; i++) {
		struct recovered got = find(arguments, level, incoming(i), (struct search){});
		struct recovered passed = find(arguments, level + 1,
					       flow_outgoing(&outer->state, i), (struct search){});

		if (!got.is_known || !passed.is_known)
			continue;
		if ((uint32_t)got.value != (uint32_t)passed.value)
			return false;
		has_witness |= i > number && (uint32_t)got.value >= TELLING_VALUE_MIN;
	}
	return inner->is_called_directly || has_witness;
}

static struct recovered find(struct arguments *arguments, size_t level, struct flow_value wanted,
			     struct search search)
{
	const struct followed_frame *frame = wanted.base ? frame_at(arguments, level) : NULL;
	unsigned int number = wanted.base - BASE_ARGUMENT;
	struct recovered best = {};

	if (!frame || is_whole(&best, find_in_frame(arguments, level, frame, wanted)) ||
	    (best.is_known && wanted.is_narrow))
		return best;
	for (unsigned int i = 0; i < FLOW_ARGUMENTS && search.inward && level; i++) {
		struct flow_value passed = flow_outgoing(&frame->state, i);

		if (passed.base == wanted.base && has_got(arguments, level - 1, i) &&
		    is_whole(&best, derive(find(arguments, level - 1, incoming(i),
						(struct search){ .inward = true }),
					   passed, wanted)))
			return best;
	}
	search.inward = false;
	if (search.outward && number < FLOW_ARGUMENTS && has_got(arguments, level, number)) {
		struct flow_value passed =
			flow_outgoing(&frame_at(arguments, level + 1)->state, number);

		is_whole(&best, derive(find(arguments, level + 1, passed, search), incoming(number),
				       wanted));
	}
	search.loads--;
	for (size_t i = 0; i < frame->state.load_count && search.loads >= 0 && !best.is_known;
	     i++) {
		const struct flow_load *load = &frame->state.loads[i];

		if (load->base == wanted.base)
			best = derive(read_memory(arguments, level,
						  find(arguments, level, load->address, search),
						  load->size),
				      (struct flow_value){}, wanted);
	}
	return best;
}

struct recovered arguments_get(struct arguments *arguments, unsigned int number)
{
	struct search everywhere = { true, true, LOADS_DEEP_MAX };
	size_t level = arguments->level;
	const struct followed_frame *frame;
	struct recovered best = {};

	if (arguments->is_own)
		return find(arguments, level, incoming(number), everywhere);
	/* The callee first: it is the same in every rank, and has what it was really given. */
	frame = level ? frame_at(arguments, level - 1) : NULL;
	if (frame && frame->is_called_directly)
		best = find(arguments, level - 1, incoming(number),
			    (struct search){ .inward = true });
	frame = best.is_known ? NULL : frame_at(arguments, level);
	return frame ? find(arguments, level, flow_outgoing(&frame->state, number), everywhere) :
		       best;
}

struct arguments *arguments_new(const struct unwound *stack, size_t level, bool is_own)
{
	struct arguments *arguments = xzalloc(sizeof(*arguments));

	arguments->stack = stack;
	arguments->level = level;
	arguments->is_own = is_own;
	return arguments;
}
