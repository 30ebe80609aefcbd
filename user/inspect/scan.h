/* SPDX-License-Identifier: BSD-2-Clause */
/* Searches a stripped library's code. Every address that comes out starts a decoded instruction. */
#pragma once

#include "inspect/instructions.h"

/* Without duplicates. free() its items. */
typedef VEC(uint64_t) address_set;

bool address_set_has(const address_set *set, uint64_t address);
void address_set_add(address_set *set, uint64_t address);

/* The instructions of the function that holds @address. */
listing scan_function(struct elf_file *file, uint64_t address);
/* The functions that @function calls or jumps to directly, and theirs, @depth levels down. */
void scan_callees(struct elf_file *file, uint64_t function, int depth, address_set *callees);
/* The functions that name an address in [@start, @start + @size). */
void scan_users(struct elf_file *file, uint64_t start, uint64_t size, address_set *users);
/* The instructions in @function that use a string beginning with @text. */
void scan_string_uses(struct elf_file *file, uint64_t function, const char *text,
		      address_set *uses);
/* The first of them, or 0. */
uint64_t scan_string_use(struct elf_file *file, uint64_t function, const char *text);
/*
 * The return instructions of @function and of the hidden functions that it ends in.
 * Returns false if it may also leave by a jump that cannot be followed.
 */
bool scan_returns(struct elf_file *file, uint64_t function, address_set *returns);
/* The cheapest instruction to probe at which the registers and stack are still the entry's. */
uint64_t scan_probe_point(struct elf_file *file, uint64_t function);

struct first_step {
	uint8_t size; /* 0 unless a probe behind it sees each call once, with its arguments */
	uint8_t pushed; /* how many bytes it adds to the stack */
};

/* What a function's first instruction does. */
struct first_step scan_first_step(struct elf_file *file, uint64_t function);
