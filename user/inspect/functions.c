// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/functions.h"

#include <dwarf.h>

#include "inspect/arch.h"
#include "inspect/symbols.h"

/* The one form of .eh_frame_hdr that linkers write. */
static const uint8_t table_format[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };

struct table {
	uint8_t format[4];
	int32_t eh_frame;
	uint32_t count;
	struct {
		int32_t start, description;
	} __attribute__((packed)) entries[];
} __attribute__((packed));

/* How a description starts in code of the small and medium models. */
struct description {
	uint32_t length, cie;
	int32_t start;
	uint32_t size;
} __attribute__((packed));

/* The entries count from @base. */
static const struct table *find_table(const struct elf_file *file, uint64_t *base)
{
	const Elf64_Phdr *segment = elf_segment(file, PT_GNU_EH_FRAME);
	const struct table *table = segment ? elf_at(file, segment->p_vaddr, sizeof(*table)) : NULL;

	if (!table || memcmp(table->format, table_format, sizeof(table_format)) != 0)
		return NULL;
	*base = segment->p_vaddr;
	return elf_at(file, *base, sizeof(*table) + table->count * sizeof(table->entries[0]));
}

static struct extent described_around(const struct elf_file *file, uint64_t address)
{
	uint64_t base, start, at;
	const struct table *table = find_table(file, &base);
	const struct description *description;
	size_t low = 0, high;

	if (!table)
		return (struct extent){};
	for (high = table->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (base + table->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return (struct extent){};
	start = base + table->entries[low - 1].start;
	at = base + table->entries[low - 1].description;
	description = elf_at(file, at, sizeof(*description));
	if (!description ||
	    at + offsetof(struct description, start) + description->start != start ||
	    address - start >= description->size)
		return (struct extent){};
	return (struct extent){ start, start + description->size };
}

static struct extent named_around(const struct symbol_table *table, uint64_t address)
{
	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx &&
		    address - symbol->st_value < symbol->st_size)
			return (struct extent){ symbol->st_value,
						symbol->st_value + symbol->st_size };
	}
	return (struct extent){};
}

struct extent function_around(struct elf_file *file, uint64_t address)
{
	const Elf64_Phdr *segment = elf_segment_at(file, address);
	struct extent function;

	if (!segment || !(segment->p_flags & PF_X))
		return (struct extent){};
	function = described_around(file, address);
	if (!function.start)
		function = named_around(&file->symtab, address);
	if (!function.start)
		function = named_around(&file->dynsym, address);
	return elf_at(file, function.start, function.end - function.start) ? function :
									     (struct extent){};
}

static void widen(struct extent *span, struct extent part)
{
	if (part.start < part.end)
		*span = (struct extent){ MIN(span->start, part.start), MAX(span->end, part.end) };
}

static void widen_to_symbols(struct extent *span, const struct symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx)
			widen(span, (struct extent){ symbol->st_value,
						     symbol->st_value + symbol->st_size });
	}
}

struct extent functions_span(const struct elf_file *file)
{
	struct extent span = { UINT64_MAX, 0 };
	uint64_t base, last;
	const struct table *table = find_table(file, &base);

	if (table && table->count) {
		last = base + table->entries[table->count - 1].start;
		widen(&span, (struct extent){ base + table->entries[0].start, last });
		widen(&span, described_around(file, last));
	}
	widen_to_symbols(&span, &file->symtab);
	widen_to_symbols(&span, &file->dynsym);
	return span;
}

bool function_starts_at(struct elf_file *file, uint64_t address)
{
	Dwarf_Frame *frame;
	Dwarf_Op *rule;
	size_t length;
	bool fresh;

	if (!address || function_around(file, address).start != address)
		return false;
	if (!elf_cfi(file) || dwarf_cfi_addrframe(elf_cfi(file), address, &frame))
		return true;
	/* A function's cold part has a table entry too, but starts with a frame already built. */
	fresh = !dwarf_frame_cfa(frame, &rule, &length) && length == 1 &&
		rule->atom == DW_OP_bregx && rule->number == ARCH_SP_REGISTER &&
		rule->number2 == ARCH_CALL_PUSHES;
	free(frame);
	return fresh;
}
