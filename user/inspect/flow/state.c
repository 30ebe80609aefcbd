// SPDX-License-Identifier: BSD-2-Clause
/* The calling convention here is that of x86-64. */
#include "inspect/flow/state.h"

#include "inspect/arch.h"

#define SP 7
#define FP 6
#define WORD 8
#define PLACES (FLOW_REGISTERS + FLOW_SLOTS_MAX)

static const uint8_t argument_registers[] = { 5, 4, 1, 2, 8, 9 };

/* The @index-th of the values that an instruction makes, or that meet in front of it. */
static struct flow_value made_at(uint32_t place, bool is_merged, size_t index)
{
	return (struct flow_value){ .base = BASE_ARGUMENT + FLOW_ARGUMENTS +
					    (2 * place + is_merged) * PLACES + index };
}

static struct flow_value narrowed(struct flow_value value, size_t size)
{
	if (size < WORD && value.base == BASE_ZERO)
		value.addend = (uint32_t)value.addend;
	else if (size < WORD)
		value.is_narrow = true;
	return value;
}

static bool is_on_stack(struct flow_value address)
{
	return address.base == BASE_ENTRY_SP && !address.is_narrow;
}

static void escape(struct flow_state *state, struct flow_value value)
{
	if (value.base == BASE_ENTRY_SP && (int64_t)value.addend > 0)
		state->have_arguments_escaped = true;
	else if (value.base == BASE_ENTRY_SP)
		state->escaped = MIN(state->escaped, (int64_t)value.addend);
}

static bool has_escaped(const struct flow_state *state, int64_t offset)
{
	return offset > 0 ? state->have_arguments_escaped : offset >= state->escaped;
}

static const struct flow_slot *find_slot(const struct flow_state *state, int64_t offset)
{
	for (size_t i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset == offset)
			return &state->slots[i];
	return NULL;
}

static void forget_slots(struct flow_state *state, int64_t start, int64_t end)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset >= end ||
		    state->slots[i].offset + state->slots[i].size <= start)
			state->slots[kept++] = state->slots[i];
	state->slot_count = kept;
}

/* After a write to who knows where. */
static void forget_memory(struct flow_state *state)
{
	forget_slots(state, state->escaped, state->have_arguments_escaped ? INT64_MAX : 0);
	state->load_count = 0;
}

static void add_slot(struct flow_state *state, struct flow_slot slot)
{
	if (state->slot_count < FLOW_SLOTS_MAX && (slot.size == WORD || slot.size == WORD / 2))
		state->slots[state->slot_count++] = slot;
}

static struct flow_value address_of(struct flow_state *state, const struct operand *operand)
{
	struct flow_value address = { .base = operand->kind == OPERAND_IMAGE ? BASE_IMAGE : 0 };

	if (operand->kind == OPERAND_MEMORY)
		address = state->registers[operand->reg];
	address.addend += operand->number;
	if (!operand->is_indexed)
		return address;
	escape(state, address);
	return (struct flow_value){};
}

static struct flow_value load(struct flow_state *state, const struct operand *from, uint32_t place)
{
	struct flow_value value = made_at(place, false, 0), address;
	const struct flow_slot *slot;

	if (from->kind == OPERAND_CONSTANT)
		return (struct flow_value){ from->number, .base = BASE_ZERO };
	if (from->kind == OPERAND_REGISTER)
		return narrowed(state->registers[from->reg], from->size);
	address = address_of(state, from);
	value = narrowed(value, from->size);
	slot = is_on_stack(address) ? find_slot(state, (int64_t)address.addend) : NULL;
	if (slot && slot->size >= from->size)
		return narrowed(slot->value, from->size);
	if (is_on_stack(address) && !slot)
		add_slot(state,
			 (struct flow_slot){ value, (int64_t)address.addend, .size = from->size });
	if (address.base && state->load_count < FLOW_LOADS_MAX &&
	    (!is_on_stack(address) || has_escaped(state, (int64_t)address.addend)))
		state->loads[state->load_count++] =
			(struct flow_load){ address, value.base, from->size };
	return value;
}

static void store(struct flow_state *state, const struct operand *to, struct flow_value value,
		  bool is_pushed)
{
	struct flow_value address;
	int64_t offset;

	if (to->kind != OPERAND_REGISTER || (to->reg != SP && to->reg != FP))
		escape(state, value);
	value = narrowed(value, to->size);
	if (to->kind == OPERAND_REGISTER) {
		state->registers[to->reg] = value;
		return;
	}
	address = address_of(state, to);
	offset = (int64_t)address.addend;
	if (!is_on_stack(address) || offset != (int32_t)offset) {
		/* After alloca() or an alignment, there is no telling which slot that is. */
		if (to->kind == OPERAND_MEMORY && to->reg == SP && !to->is_indexed)
			forget_slots(state, INT64_MIN, 0);
		forget_memory(state);
		return;
	}
	forget_slots(state, offset, offset + to->size);
	if (has_escaped(state, offset + to->size - 1))
		state->load_count = 0;
	if (value.base)
		add_slot(state, (struct flow_slot){ value, offset, to->size, is_pushed });
}

static void clobber(struct flow_state *state, unsigned int registers, uint32_t place)
{
	for (size_t i = 0; i < FLOW_REGISTERS; i++)
		if (registers & 1 << i)
			state->registers[i] = made_at(place, false, i);
}

static void apply_other(struct flow_state *state, const struct operation *operation, uint32_t place)
{
	for (size_t i = 0; i < FLOW_REGISTERS; i++)
		if (operation->reads & 1 << i &&
		    (operation->writes & ~(1 << SP) || operation->to.kind))
			escape(state, state->registers[i]);
	if (operation->to.kind)
		store(state, &operation->to, (struct flow_value){}, false);
	clobber(state, operation->writes, place);
}

void flow_apply(struct flow_state *state, const struct operation *operation, uint32_t place)
{
	static const struct operand top = { .kind = OPERAND_MEMORY, .reg = SP, .size = WORD };
	struct flow_value *sp = &state->registers[SP], value;

	switch (operation->kind) {
	case OPERATION_NONE:
		return;
	case OPERATION_OTHER:
		apply_other(state, operation, place);
		return;
	case OPERATION_CALL:
		clobber(state, (uint16_t)~ARCH_KEPT_REGISTERS, place);
		if (is_on_stack(*sp))
			forget_slots(state, INT64_MIN, (int64_t)sp->addend);
		forget_memory(state);
		return;
	case OPERATION_PUSH:
		value = load(state, &operation->from, place);
		sp->addend -= WORD;
		store(state, &top, value.base ? value : made_at(place, false, 0), true);
		return;
	case OPERATION_POP:
		value = load(state, &top, place);
		sp->addend += WORD;
		break;
	case OPERATION_ADDRESS:
		value = address_of(state, &operation->from);
		break;
	case OPERATION_ADD:
		value = state->registers[operation->to.reg];
		value.addend += operation->from.number;
		break;
	default:
		value = load(state, &operation->from, place);
		if (operation->kind == OPERATION_EXTEND && value.base == BASE_ZERO)
			value.addend = (int32_t)value.addend;
	}
	store(state, &operation->to, value.base ? value : made_at(place, false, 0), false);
}

static bool are_alike(struct flow_value a, struct flow_value b)
{
	return a.base == b.base && a.addend == b.addend;
}

struct meeting {
	struct flow_value *kept, own, other;
};

/* Places that hold the same on both ways go on holding the same, under a new name. */
static bool meet(struct flow_state *state, const struct meeting *all, size_t index, uint32_t place)
{
	const struct meeting *meeting = &all[index];
	bool was_merged_here = meeting->own.base - made_at(place, true, 0).base < PLACES;
	size_t first = 0;

	if (was_merged_here || !are_alike(meeting->own, meeting->other)) {
		while (!are_alike(all[first].own, meeting->own) ||
		       !are_alike(all[first].other, meeting->other))
			first++;
		*meeting->kept = made_at(place, true, first);
		escape(state, meeting->own);
		escape(state, meeting->other);
	}
	meeting->kept->is_narrow = meeting->own.is_narrow || meeting->other.is_narrow;
	return !are_alike(*meeting->kept, meeting->own) ||
	       meeting->kept->is_narrow != meeting->own.is_narrow;
}

bool flow_merge(struct flow_state *state, const struct flow_state *other, uint32_t place)
{
	bool has_changed = other->escaped < state->escaped ||
			   other->have_arguments_escaped > state->have_arguments_escaped;
	struct meeting meetings[PLACES];
	size_t count = 0, kept = 0;

	state->escaped = MIN(state->escaped, other->escaped);
	state->have_arguments_escaped |= other->have_arguments_escaped;
	for (; count < FLOW_REGISTERS; count++)
		meetings[count] =
			(struct meeting){ &state->registers[count], state->registers[count],
					  other->registers[count] };
	for (size_t i = 0; i < state->slot_count; i++) {
		const struct flow_slot *match = find_slot(other, state->slots[i].offset);
		struct flow_slot *slot = &state->slots[kept];

		*slot = state->slots[i];
		if (!match || match->size < slot->size || match->is_pushed > slot->is_pushed) {
			has_changed = true;
			continue;
		}
		meetings[count++] = (struct meeting){ &slot->value, slot->value, match->value };
		kept++;
	}
	state->slot_count = kept;
	for (size_t i = 0; i < count; i++)
		has_changed |= meet(state, meetings, i, place);
	return has_changed;
}

void flow_state_unknown(struct flow_state *state, uint32_t place)
{
	*state = (struct flow_state){};
	for (size_t i = 0; i < FLOW_REGISTERS; i++)
		state->registers[i] = made_at(place, true, i);
}

void flow_state_at_entry(struct flow_state *state)
{
	/* No instruction has the number 0. */
	flow_state_unknown(state, 0);
	state->registers[SP] = (struct flow_value){ .base = BASE_ENTRY_SP };
	for (size_t i = 0; i < FLOW_ARGUMENTS; i++) {
		struct flow_value value = { .base = BASE_ARGUMENT + i };
		int64_t on_stack = (int64_t)i - (int64_t)ARRAY_SIZE(argument_registers);

		if (on_stack < 0)
			state->registers[argument_registers[i]] = value;
		else
			add_slot(state,
				 (struct flow_slot){ value, (on_stack + 1) * WORD, .size = WORD });
	}
}

struct flow_value flow_outgoing(const struct flow_state *state, unsigned int number)
{
	struct flow_value sp = state->registers[SP];
	const struct flow_slot *slot;

	if (number < ARRAY_SIZE(argument_registers))
		return state->registers[argument_registers[number]];
	slot = find_slot(state,
			 (int64_t)(sp.addend + (number - ARRAY_SIZE(argument_registers)) * WORD));
	return slot && is_on_stack(sp) ? narrowed(slot->value, slot->size) : (struct flow_value){};
}

bool flow_keeps_slot(const struct flow_state *state, const struct flow_slot *slot)
{
	struct flow_value sp = state->registers[SP];

	return !slot->is_pushed && !has_escaped(state, slot->offset) &&
	       (!is_on_stack(sp) || slot->offset >= (int64_t)sp.addend);
}
