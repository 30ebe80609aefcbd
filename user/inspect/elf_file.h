/* SPDX-License-Identifier: BSD-2-Clause */
/* A 64-bit little-endian ELF file. Only .symtab and debug information need section headers. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/base.h"

#define BUILD_ID_TEXT_SIZE 65

struct symbol_table {
	const Elf64_Sym *symbols;
	size_t count;
	const char *strings; /* ends with a NUL */
	size_t strings_size;
};

struct elf_file {
	Elf *elf;
	void *elf_image; /* what libelf reads, unless it has mapped the file itself */
	const uint8_t *data;
	size_t size;
	const Elf64_Ehdr *header;
	const Elf64_Phdr *segments;
	size_t segment_count;
	const Elf64_Dyn *dynamic;
	size_t dynamic_count;
	struct symbol_table dynsym, symtab;
	Dwarf_CFI *cfi; /* see elf_cfi() */
};

/*
 * Does not keep @fd. Returns -ENOEXEC for what is no ELF file, -ENOTSUP for another class, or the
 * negative errno with which reading failed.
 */
int elf_open(struct elf_file *file, int fd);
void elf_close(struct elf_file *file);

/* These return NULL unless all @size bytes are in the file. */
const void *elf_at_offset(const struct elf_file *file, uint64_t offset, uint64_t size);
const void *elf_at(const struct elf_file *file, uint64_t address, uint64_t size);
const char *elf_string_at(const struct elf_file *file, uint64_t address);
/* 0 unless it is in the file. */
uint32_t elf_word_at(const struct elf_file *file, uint64_t address);

/* The first segment of @type, or NULL. */
const Elf64_Phdr *elf_segment(const struct elf_file *file, uint32_t type);
/* The loadable segment that holds @address in memory, or NULL. */
const Elf64_Phdr *elf_segment_at(const struct elf_file *file, uint64_t address);
/* The address at which an executable mapping puts the file's @offset. */
bool elf_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The next address after @after at which a loadable segment holds these bytes, or 0. */
uint64_t elf_find_bytes(const struct elf_file *file, const void *bytes, size_t size,
			uint64_t after);

uint64_t elf_dynamic(const struct elf_file *file, int64_t tag);
const char *elf_dynamic_string(const struct elf_file *file, int64_t tag);
bool elf_is_program(const struct elf_file *file);
bool elf_is_native(const struct elf_file *file);

/* The pointer at @address once the file is loaded at 0, or 0. */
uint64_t elf_pointer(const struct elf_file *file, uint64_t address);
/* The GOT entry through which the file reaches its own dynamic symbol, or 0. */
uint64_t elf_got_entry(const struct elf_file *file, const Elf64_Sym *symbol);

/* Calls @visit for each note of this owner and type. */
void elf_each_note(const struct elf_file *file, const char *owner, uint32_t type,
		   void (*visit)(const void *data, size_t size, void *context), void *context);
/* In hexadecimal, and empty if there is none. */
void elf_build_id(const struct elf_file *file, char text[BUILD_ID_TEXT_SIZE]);
void build_id_to_text(const void *id, size_t size, char text[BUILD_ID_TEXT_SIZE]);

/* The unwinding tables in .eh_frame, or NULL. */
Dwarf_CFI *elf_cfi(struct elf_file *file);

static inline const char *symbol_name(const struct symbol_table *table, const Elf64_Sym *symbol)
{
	return symbol->st_name < table->strings_size ? table->strings + symbol->st_name : "";
}
