/* SPDX-License-Identifier: BSD-2-Clause */
/* Where functions begin and end, from the unwinding tables that even stripped files keep. */
#pragma once

#include "inspect/elf_file.h"

struct extent {
	uint64_t start, end;
};

/* The function, or separately placed part of one, that holds @address. Empty if none is known. */
struct extent function_around(struct elf_file *file, uint64_t address);
/* From the first function's start to the last one's end. Without any, it ends before it starts. */
struct extent functions_span(const struct elf_file *file);
/* Whether a function starts here, with the stack as a call leaves it. */
bool function_starts_at(struct elf_file *file, uint64_t address);
