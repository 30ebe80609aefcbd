// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/callee.h"

static const char *import_among(const struct elf_file *file, int64_t table_tag, int64_t size_tag,
				size_t first, uint64_t slot)
{
	uint64_t size = elf_dynamic(file, size_tag);
	const char *table = elf_at(file, elf_dynamic(file, table_tag), size);
	Elf64_Rela relocation;

	for (size_t i = first; table && i < size / sizeof(relocation); i++) {
		memcpy(&relocation, table + i * sizeof(relocation), sizeof(relocation));
		if (relocation.r_offset == slot &&
		    ELF64_R_SYM(relocation.r_info) < file->dynsym.count)
			return symbol_name(&file->dynsym,
					   &file->dynsym.symbols[ELF64_R_SYM(relocation.r_info)]);
	}
	return NULL;
}

static struct callee through(const struct elf_file *file, uint64_t slot)
{
	return (struct callee){ .import = import_among(file, DT_JMPREL, DT_PLTRELSZ, 0, slot) ?:
						  import_among(file, DT_RELA, DT_RELASZ,
							       elf_dynamic(file, DT_RELACOUNT),
							       slot) };
}

struct callee callee_at(const struct elf_file *file, uint64_t address)
{
	uint64_t slot = callee_slot(file, address);

	return slot ? through(file, slot) : (struct callee){ .address = address };
}

#ifdef __x86_64__

#define X86_ENDBR64 0xfa1e0ff3
#define X86_BND 0xf2
#define X86_CALL 0xe8
#define X86_CALL_THROUGH 0x15ff
#define X86_JUMP_THROUGH 0x25ff

uint64_t callee_slot(const struct elf_file *file, uint64_t address)
{
	address += elf_word_at(file, address) == X86_ENDBR64 ? 4 : 0;
	address += (uint8_t)elf_word_at(file, address) == X86_BND;
	if ((uint16_t)elf_word_at(file, address) != X86_JUMP_THROUGH)
		return 0;
	return address + 6 + (int32_t)elf_word_at(file, address + 2);
}

struct callee callee_before(const struct elf_file *file, uint64_t address)
{
	uint64_t target = address + (int32_t)elf_word_at(file, address - 4);

	if ((uint8_t)elf_word_at(file, address - 5) == X86_CALL)
		return callee_at(file, target);
	if ((uint16_t)elf_word_at(file, address - 6) == X86_CALL_THROUGH)
		return through(file, target);
	return (struct callee){};
}

#else

#define ARM64_BTI_C 0xd503245f
#define ARM64_BL 0x94000000
#define ARM64_BL_MASK 0xfc000000
#define ARM64_ADRP_X16 0x90000010
#define ARM64_ADRP_MASK 0x9f00001f
#define ARM64_LDR_X17_X16 0xf9400211
#define ARM64_LDR_MASK 0xffc003ff

uint64_t callee_slot(const struct elf_file *file, uint64_t address)
{
	uint32_t page, load;
	int64_t pages;

	address += elf_word_at(file, address) == ARM64_BTI_C ? 4 : 0;
	page = elf_word_at(file, address);
	load = elf_word_at(file, address + 4);
	if ((page & ARM64_ADRP_MASK) != ARM64_ADRP_X16 ||
	    (load & ARM64_LDR_MASK) != ARM64_LDR_X17_X16)
		return 0;
	pages = (int64_t)((int32_t)(page << 8) >> 13) * 4 + (page >> 29 & 3);
	return (address & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * sizeof(uint64_t);
}

struct callee callee_before(const struct elf_file *file, uint64_t address)
{
	uint32_t call = elf_word_at(file, address - 4);

	if ((call & ARM64_BL_MASK) != ARM64_BL)
		return (struct callee){};
	return callee_at(file, address - 4 + ((int32_t)(call << 6) >> 4));
}

#endif
