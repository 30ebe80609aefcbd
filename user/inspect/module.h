/* SPDX-License-Identifier: BSD-2-Clause */
/* The inspector's cache of mapped files, and of all that it has learnt about addresses in them. */
#pragma once

#include "inspect/source.h"
#include "inspect/stack.h"

struct module;

/* One user's debug files must not name another's frames, so each has modules of their own. */
static inline uint64_t module_id_of(uint32_t serial, uint32_t user)
{
	return (uint64_t)serial << 32 | user;
}

/* What is known of one instruction. */
struct location {
	uint64_t address; /* within the module */
	Dwarf_Frame *rules; /* for unwinding; NULL where there are none */
	bool is_stub; /* in a procedure linkage table */
	uint64_t symbol_address;
	size_t place_count;
	struct located_place {
		char *symbol, *file;
		int line;
	} * places; /* innermost inlined call first */
};

/* Unloads the modules of some files. The input is a list of their serials. */
inspect_fn inspect_forget_modules;

/* Between requests: leaves the next one enough memory, whatever the last one has taken. */
void modules_trim(void);
/* Has the collector open the file if need be. NULL if it is of no use. */
struct module *module_get(uint64_t id);
/* Valid until the next module_get(). */
struct elf_file *module_file(struct module *module);
/* The name of the function that holds @address, not demangled, or NULL. Valid likewise. */
const char *module_symbol(const struct module *module, uint64_t address);
const char *module_build_id(const struct module *module);
/* Valid until the next call of a module function. NULL outside the module's code. */
const struct location *module_locate(struct module *module, uint64_t file_offset);
