/* SPDX-License-Identifier: BSD-2-Clause */
/* A whole stack's registers, frame by frame, and the code that each frame is in. */
#pragma once

#include "inspect/arch.h"
#include "inspect/elf_file.h"
#include "inspect/module.h"

struct stack_level {
	uint64_t ip, values[ARCH_REGISTERS];
	bool is_exact; /* ip is no return address */
	bool has_registers; /* false outside a frame without unwinding tables, but for the stack's
			     */
};

struct unwound {
	const struct stack_input *input;
	const uint8_t *bytes; /* from the input's stack pointer up, not the first level's */
	size_t size, count;
	bool is_whole;
	struct stack_level levels[STACK_DEPTH_MAX];
};

/* Valid until the next call of a function here or of a module function. */
struct level_code {
	uint64_t module, bias;
	struct elf_file *file;
	uint64_t instruction; /* an address of the file, within the frame's call or instruction */
};

/* Takes the input of inspect_stack(). free() it. */
struct unwound *stack_unwind(const struct inspect_input *input);

/* Both return false where the file is not to be had. */
bool stack_code(const struct unwound *stack, size_t level, struct level_code *code);
/* The lowest mapping, which is the executable. */
bool stack_program(const struct unwound *stack, struct level_code *code);
/* The function that holds an address of that file, or NULL. */
const char *stack_symbol(const struct level_code *code, uint64_t address);

/* NULL where nothing is known of the instruction at @address. @module may be set all the same. */
const struct location *stack_locate(const struct stack_input *input, uint64_t address,
				    struct module **module);
