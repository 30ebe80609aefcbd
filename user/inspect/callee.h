/* SPDX-License-Identifier: BSD-2-Clause */
/* What a call instruction calls. That names a function that has left the stack by a tail call. */
#pragma once

#include "inspect/elf_file.h"

/* At most one is set. */
struct callee {
	uint64_t address; /* within the same file */
	const char *import;
};

/* Of the call that returns to @address. Empty for a call through a register. */
struct callee callee_before(const struct elf_file *file, uint64_t address);
/* Of a jump to @address. */
struct callee callee_at(const struct elf_file *file, uint64_t address);
/* If a PLT entry is at @address, the GOT entry that it jumps through. Otherwise 0. */
uint64_t callee_slot(const struct elf_file *file, uint64_t address);
