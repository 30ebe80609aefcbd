// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/scan.h"

/* These bound the work on a file that was made to waste it. */
#define ADDRESS_SET_MAX 1024
#define PROLOGUE_SIZE 32

bool address_set_has(const address_set *set, uint64_t address)
{
	vec_for_each(member, set)
		if (*member == address)
			return true;
	return false;
}

void address_set_add(address_set *set, uint64_t address)
{
	if (set->count < ADDRESS_SET_MAX && !address_set_has(set, address))
		*vec_add(set) = address;
}

listing scan_function(struct elf_file *file, uint64_t address)
{
	return disassemble(file, function_around(file, address));
}

void scan_callees(struct elf_file *file, uint64_t function, int depth, address_set *callees)
{
	listing code = scan_function(file, function);
	size_t first = callees->count, end;

	vec_for_each(instruction, &code)
		if (instruction->target != function &&
		    function_starts_at(file, instruction->target))
			address_set_add(callees, instruction->target);
	free(code.items);
	for (end = callees->count; depth > 1 && first < end; first++)
		scan_callees(file, callees->items[first], depth - 1, callees);
}

static void confirm_user(struct elf_file *file, uint64_t address, uint64_t start, uint64_t size,
			 address_set *users)
{
	listing code = scan_function(file, address);

	vec_for_each(instruction, &code)
		if (instruction->data - start < size)
			address_set_add(users, code.items->address);
	free(code.items);
}

typedef uint32_t words __attribute__((vector_size(16)));

/* Whether any of the 16 displacements that start at @bytes leads to within @size of 0. */
static bool may_lead_there(const uint8_t *bytes, uint32_t bias, uint32_t size)
{
	words displacements, positions = { 0, 4, 8, 12 }, found = {};

	for (uint32_t i = 0; i < sizeof(uint32_t); i++) {
		memcpy(&displacements, bytes + i, sizeof(displacements));
		found |= (words)(displacements + positions + (bias + i) < size);
	}
	return (found[0] | found[1]) | (found[2] | found[3]);
}

static void scan_stretch(struct elf_file *file, struct extent code, uint64_t start, uint64_t size,
			 address_set *users)
{
	/* A displacement counts from the instruction's end, and an immediate may follow it. */
	const uint64_t immediate_max = 4;
	uint64_t bias = code.start + sizeof(int32_t) + immediate_max - start;
	uint64_t length = code.end - code.start;
	const uint8_t *bytes = elf_at(file, code.start, length);
	int32_t displacement;

	for (uint64_t at = 0; bytes && at + sizeof(displacement) <= length; at++) {
		/* A library has tens of megabytes of code, and a few users. */
		while (at % sizeof(words) == 0 && at + 2 * sizeof(words) <= length &&
		       !may_lead_there(bytes + at, bias + at,
				       MIN(size + immediate_max, UINT32_MAX)))
			at += sizeof(words);
		memcpy(&displacement, bytes + at, sizeof(displacement));
		if (bias + at + displacement < size + immediate_max)
			confirm_user(file, code.start + at, start, size, users);
	}
}

void scan_users(struct elf_file *file, uint64_t start, uint64_t size, address_set *users)
{
	/* An executable segment may also hold hundreds of megabytes of GPU code. */
	struct extent span = functions_span(file);

	for (size_t i = 0; i < file->segment_count && CAN_SCAN_CODE; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		struct extent code = { MAX(span.start, segment->p_vaddr),
				       MIN(span.end, segment->p_vaddr + segment->p_filesz) };

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && code.start < code.end)
			scan_stretch(file, code, start, size, users);
	}
}

void scan_string_uses(struct elf_file *file, uint64_t function, const char *text, address_set *uses)
{
	listing code = scan_function(file, function);
	size_t size = strlen(text);

	vec_for_each(instruction, &code) {
		const void *data = elf_at(file, instruction->data ?: instruction->constant, size);

		/* A compiler copies a short string through immediates. */
		if ((data && !memcmp(data, text, size)) ||
		    (size >= sizeof(uint64_t) &&
		     !memcmp(&instruction->constant, text, sizeof(uint64_t))))
			address_set_add(uses, instruction->address);
	}
	free(code.items);
}

uint64_t scan_string_use(struct elf_file *file, uint64_t function, const char *text)
{
	address_set uses = {};
	uint64_t first;

	scan_string_uses(file, function, text, &uses);
	first = uses.count ? *uses.items : 0;
	free(uses.items);
	return first;
}

/* A PLT entry jumps on at once, through a pointer. */
static bool is_stub(struct elf_file *file, uint64_t address)
{
	struct extent around = function_around(file, address);
	listing code = disassemble(file, around);
	bool returns = false, jumps_blindly = false;

	vec_for_each(instruction, &code) {
		returns |= instruction->kind == INSTRUCTION_RETURN;
		jumps_blindly |= instruction->kind == INSTRUCTION_JUMP && !instruction->target;
	}
	free(code.items);
	return !around.start || (jumps_blindly && !returns);
}

bool scan_returns(struct elf_file *file, uint64_t function, address_set *returns)
{
	address_set parts = {};
	bool complete = true;

	address_set_add(&parts, function);
	for (size_t i = 0; i < parts.count; i++) {
		struct extent part = function_around(file, parts.items[i]);
		listing code = disassemble(file, part);

		complete &= code.count > 0;
		vec_for_each(instruction, &code) {
			uint64_t target = instruction->target;

			if (instruction->kind == INSTRUCTION_RETURN)
				address_set_add(returns, instruction->address);
			if ((instruction->kind != INSTRUCTION_JUMP &&
			     instruction->kind != INSTRUCTION_BRANCH) ||
			    (target >= part.start && target < part.end))
				continue;
			if (is_stub(file, target))
				complete = false;
			else
				address_set_add(&parts, function_around(file, target).start);
		}
		free(code.items);
	}
	free(parts.items);
	return complete && returns->count;
}

/*
 * The kernel emulates a push, but single-steps endbr64 or a move, which costs four times as much.
 * So this looks past harmless instructions for a push.
 */
uint64_t scan_probe_point(struct elf_file *file, uint64_t function)
{
	struct extent whole = function_around(file, function);
	uint64_t point = function;

	for (uint64_t size = 1; size <= MIN(PROLOGUE_SIZE, whole.end - whole.start); size++) {
		listing code = disassemble(file, (struct extent){ function, function + size });
		struct instruction last = code.count ?
						  code.items[code.count - 1] :
						  (struct instruction){ .keeps_call_state = true };

		free(code.items);
		if (last.kind == INSTRUCTION_PUSH)
			point = last.address;
		if (!last.keeps_call_state)
			break;
	}
	return point;
}

/* The kernel refuses to probe some rare x86 instructions, and then the library gets no probes. */
static bool is_ordinary(const struct elf_file *file, uint64_t address)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x62\x66\x67\xc4\xc5\xcc\xf0\x0f";
	const char *first = elf_at(file, address, 1);

	return first && !memchr(prefixes, *first, sizeof(prefixes));
}

/* How far it grows the stack, or -1 if it changes anything else that a probe reads. */
static int stack_growth(const struct elf_file *file, const struct instruction *instruction)
{
	static const uint8_t sub_from_rsp[] = { 0x48, 0x83, 0xec }; /* and a signed byte */
	const int8_t *bytes = elf_at(file, instruction->address, sizeof(sub_from_rsp) + 1);

	if (instruction->keeps_call_state)
		return 0;
	if (instruction->kind == INSTRUCTION_PUSH)
		return sizeof(uint64_t);
	if (CAN_SCAN_CODE && bytes && !memcmp(bytes, sub_from_rsp, sizeof(sub_from_rsp)))
		return bytes[sizeof(sub_from_rsp)];
	return -1;
}

struct first_step scan_first_step(struct elf_file *file, uint64_t function)
{
	listing code = disassemble(file, function_around(file, function));
	int growth = code.count > 1 ? stack_growth(file, code.items) : -1;
	struct first_step step = {};

	if (growth >= 0 && code.items[1].kind != INSTRUCTION_RETURN &&
	    is_ordinary(file, code.items[1].address))
		step = (struct first_step){ code.items[1].address - function, growth };
	vec_for_each(instruction, &code)
		if (instruction->target == function + step.size)
			step = (struct first_step){};
	free(code.items);
	return step;
}
