/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds, in a stripped ROCr, the functions that it does not export. */
#pragma once

#include "runtime/hsa/hsa.h"

/* Fills @table in the loader table's order. Returns false unless there is exactly one answer. */
bool locate_loader_table(struct elf_file *file, uint64_t table[HSA_LOADER_TABLE_ENTRIES]);
/* The function that r_brk points to, from the code that sets it. @r_debug is as in hsa_notes. */
uint64_t locate_debug_break(struct elf_file *file, uint64_t r_debug);
/* The functions that refer to these bytes. */
address_set locate_users(struct elf_file *file, const void *constant, size_t size);
/* The zero-initialised variable that @function names most often, or 0. */
uint64_t locate_favourite_variable(struct elf_file *file, uint64_t function);
