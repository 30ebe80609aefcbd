/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a function's registers and stack slots hold at one instruction, whichever way it was
 * reached. A value is some base plus a constant, so two places with one base tell each other's
 * contents.
 */
#pragma once

#include "inspect/flow/operation.h"

#define FLOW_REGISTERS 16
#define FLOW_ARGUMENTS 12
#define FLOW_SLOTS_MAX 48
#define FLOW_LOADS_MAX 12

enum flow_base {
	BASE_UNKNOWN, /* equal to nothing, not even to itself */
	BASE_ZERO,
	BASE_IMAGE, /* where the module is loaded */
	BASE_ENTRY_SP,
	BASE_ARGUMENT, /* the first of them; all later bases are what some instruction has made */
};

struct flow_value {
	uint64_t addend;
	uint32_t base;
	bool is_narrow; /* this holds for its low 32 bits only */
};

struct flow_slot {
	struct flow_value value;
	int64_t offset; /* from the entry's stack pointer */
	uint8_t size;
	bool is_pushed; /* perhaps as an argument, which the callee may overwrite */
};

/* A value that was read from memory, with nothing written there since. */
struct flow_load {
	struct flow_value address;
	uint32_t base;
	uint8_t size;
};

struct flow_state {
	struct flow_value registers[FLOW_REGISTERS];
	struct flow_slot slots[FLOW_SLOTS_MAX];
	struct flow_load loads[FLOW_LOADS_MAX];
	size_t slot_count, load_count;
	/* The lowest local whose address is out. Anything may write there, and above. */
	int64_t escaped;
	bool have_arguments_escaped;
};

/* @place is the number of an instruction. It keeps apart the bases that each makes. */

void flow_state_at_entry(struct flow_state *state);
void flow_state_unknown(struct flow_state *state, uint32_t place);
void flow_apply(struct flow_state *state, const struct operation *operation, uint32_t place);
/* Keeps what also holds in @other. Returns whether that has changed anything. */
bool flow_merge(struct flow_state *state, const struct flow_state *other, uint32_t place);

/* What a call at this instruction would get. @number counts from 0. */
struct flow_value flow_outgoing(const struct flow_state *state, unsigned int number);
/* Whether it keeps its contents while a call runs. */
bool flow_keeps_slot(const struct flow_state *state, const struct flow_slot *slot);
