/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What an instruction does to the general registers and to memory. Registers are DWARF's numbers.
 */
#pragma once

#include "base/base.h"

enum operation_kind {
	OPERATION_OTHER, /* what it writes is unknown afterwards */
	OPERATION_NONE,
	OPERATION_MOVE,
	OPERATION_EXTEND, /* moves 32 bits, with their sign */
	OPERATION_ADDRESS,
	OPERATION_ADD, /* a constant to a register */
	OPERATION_PUSH,
	OPERATION_POP,
	OPERATION_CALL,
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY, /* at a register plus the number */
	OPERAND_IMAGE, /* memory at the number, within the module */
	OPERAND_ANYWHERE, /* memory */
};

struct operand {
	int64_t number;
	uint16_t size;
	uint8_t kind, reg;
	bool is_indexed; /* it lies an unknown way further on */
};

struct operation {
	struct operand to, from;
	uint16_t reads, writes; /* registers, a bit each */
	uint8_t kind;
};

/* On x86-64 only. Whatever it cannot decode writes everything. */
struct operation operation_decode(const uint8_t *bytes, size_t size, uint64_t address);
