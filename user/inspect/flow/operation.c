// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/flow/operation.h"

static const struct operation unknown = { .to.kind = OPERAND_ANYWHERE,
					  .reads = UINT16_MAX,
					  .writes = UINT16_MAX };

#ifdef __x86_64__
#include <Zydis/Zydis.h>

/* -1 unless it is, or is part of, a general register. */
static int number_of(ZydisRegister reg)
{
	static const int first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	int index = (int)whole - ZYDIS_REGISTER_RAX;

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return -1;
	return index < (int)ARRAY_SIZE(first_eight) ? first_eight[index] : index;
}

static struct operand operand_of(const ZydisDecodedOperand *decoded, uint64_t next)
{
	struct operand operand = { .size = decoded->size / 8 };

	if (decoded->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand.kind = OPERAND_CONSTANT;
		operand.number = decoded->imm.value.s;
	} else if (decoded->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   number_of(decoded->reg.value) >= 0) {
		operand.kind = OPERAND_REGISTER;
		operand.reg = number_of(decoded->reg.value);
	} else if (decoded->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		operand.kind = OPERAND_MEMORY;
		operand.reg = number_of(decoded->mem.base);
		operand.number = decoded->mem.disp.value;
		operand.is_indexed = decoded->mem.index != ZYDIS_REGISTER_NONE;
		if (decoded->mem.base == ZYDIS_REGISTER_RIP) {
			operand.kind = OPERAND_IMAGE;
			operand.number += (int64_t)next;
		} else if (number_of(decoded->mem.base) < 0 ||
			   decoded->mem.segment == ZYDIS_REGISTER_FS ||
			   decoded->mem.segment == ZYDIS_REGISTER_GS) {
			operand.kind = OPERAND_ANYWHERE;
		}
	}
	return operand;
}

/* Returns OPERATION_OTHER for what is not followed, and may have changed `from` then. */
static enum operation_kind classify(ZydisMnemonic mnemonic, struct operation *operation)
{
	struct operand *to = &operation->to, *from = &operation->from;
	bool is_whole = to->kind && to->size >= sizeof(uint32_t);
	bool adds_constant =
		is_whole && to->kind == OPERAND_REGISTER && from->kind == OPERAND_CONSTANT;

	switch (mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return OPERATION_NONE;
	case ZYDIS_MNEMONIC_MOV:
		return is_whole && from->kind ? OPERATION_MOVE : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		return to->size == sizeof(uint64_t) ? OPERATION_EXTEND : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_LEA:
		return is_whole ? OPERATION_ADDRESS : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_XOR:
		if (!is_whole || to->kind != OPERAND_REGISTER || from->kind != OPERAND_REGISTER ||
		    to->reg != from->reg)
			return OPERATION_OTHER;
		*from = (struct operand){ .kind = OPERAND_CONSTANT };
		return OPERATION_MOVE;
	case ZYDIS_MNEMONIC_SUB:
		from->number = adds_constant ? -from->number : 0;
		return adds_constant ? OPERATION_ADD : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_ADD:
		return adds_constant ? OPERATION_ADD : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_PUSH:
		*from = *to;
		return OPERATION_PUSH;
	case ZYDIS_MNEMONIC_POP:
		return to->kind == OPERAND_REGISTER ? OPERATION_POP : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_SYSCALL:
		return OPERATION_CALL;
	default:
		return OPERATION_OTHER;
	}
}

struct operation operation_decode(const uint8_t *bytes, size_t size, uint64_t address)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct operation operation = {};
	ZydisDecodedInstruction decoded;
	struct operand stored = {};
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
		return unknown;
	for (int i = 0; i < decoded.operand_count; i++) {
		struct operand operand = operand_of(&operands[i], address + decoded.length);
		bool writes = operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		bool reads = operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ;

		if (i < 2)
			*(i ? &operation.from : &operation.to) = operand;
		if (operand.kind == OPERAND_REGISTER) {
			operation.writes |= writes << operand.reg;
			operation.reads |= reads << operand.reg;
		} else if (operand.kind >= OPERAND_MEMORY && writes) {
			stored = operand;
			stored.is_indexed |= !!(decoded.attributes & ZYDIS_ATTRIB_HAS_REP);
		}
	}
	operation.kind = classify(decoded.mnemonic, &operation);
	if (operation.kind == OPERATION_OTHER)
		operation.to = stored;
	return operation;
}

#else

struct operation operation_decode(const uint8_t *bytes __maybe_unused, size_t size __maybe_unused,
				  uint64_t address __maybe_unused)
{
	return unknown;
}

#endif
