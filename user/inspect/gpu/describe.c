// SPDX-License-Identifier: BSD-2-Clause
/* Lists a code object's kernels, helper functions and source lines. */
#include <uthash.h>

#include "inspect/gpu/header.h"
#include "inspect/gpu/metadata.h"
#include "inspect/source.h"
#include "inspect/symbols.h"

/* Where a descriptor holds the distance to the kernel's first instruction. */
#define DESCRIPTOR_ENTRY_OFFSET 16
#define NAME_SIZE_MAX (16 * KIB)

/* A number for a string that the ELF file or libdw owns. */
struct named {
	size_t number;
	UT_hash_handle hh;
};

struct description {
	struct elf_file file;
	struct code_summary summary;
	VEC(struct code_function) functions;
	VEC(struct code_line) lines;
	struct buf strings;
	struct named *kernels; /* descriptor's name -> index of the function */
};

static void remember(struct named **table, const char *name, size_t number)
{
	struct named *entry = xzalloc(sizeof(*entry));

	entry->number = number;
	HASH_ADD_KEYPTR(hh, *table, name, strlen(name), entry);
}

static uint32_t add_string(struct description *description, const char *text)
{
	size_t at = description->strings.size;

	/* The answer is then refused as too large, so the offset does not matter. */
	if (at > ANSWER_SIZE_MAX)
		return 0;
	buf_put(&description->strings, text, strnlen(text, NAME_SIZE_MAX));
	buf_putc(&description->strings, '\0');
	return at;
}

static void name_function(struct description *description, struct code_function *function,
			  const char *symbol)
{
	__auto_free char *name = symbol_demangle(symbol);

	function->symbol = add_string(description, symbol);
	function->name = strcmp(name, symbol) ? add_string(description, name) : function->symbol;
}

static void add_functions(struct description *description)
{
	const struct elf_file *file = &description->file;
	function_index symbols = {};
	uint64_t end = 0;

	function_index_add(&symbols, &file->symtab);
	function_index_add(&symbols, &file->dynsym);
	function_index_sort(&symbols);
	vec_for_each(symbol, &symbols) {
		const uint8_t *code = elf_at(file, symbol->address, symbol->size);
		struct code_function *function;

		/* Overlapping functions could make a jitdump far larger than the object. */
		if (!code || (size_t)(code - file->data) < end) {
			description->summary.is_damaged = true;
			continue;
		}
		function = vec_add(&description->functions);
		function->address = symbol->address;
		function->size = symbol->size;
		function->file_offset = code - file->data;
		end = function->file_offset + function->size;
		for (int i = 0; i < METRIC_COUNT; i++)
			function->metrics[i] = METRIC_UNKNOWN;
		name_function(description, function, symbol->name);
	}
	free(symbols.items);
}

static void mark_kernel(struct description *description, const char *name, uint64_t descriptor)
{
	const uint8_t *bytes = elf_at(&description->file, descriptor, KERNEL_DESCRIPTOR_SIZE);
	struct code_function *functions = description->functions.items;
	uint64_t entry = 0;
	size_t below;

	if (bytes)
		memcpy(&entry, bytes + DESCRIPTOR_ENTRY_OFFSET, sizeof(entry));
	entry += descriptor;
	below = count_up_to(functions, description->functions.count, sizeof(*functions), entry);
	if (!bytes || !below || functions[below - 1].address != entry) {
		description->summary.is_damaged = true;
	} else if (!functions[below - 1].descriptor) {
		functions[below - 1].descriptor = descriptor;
		remember(&description->kernels, name, below - 1);
	}
}

static void mark_kernels(struct description *description, const struct symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];
		const char *name = symbol_name(table, symbol), *suffix = strrchr(name, '.');

		if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx && suffix &&
		    !strcmp(suffix, DESCRIPTOR_SUFFIX))
			mark_kernel(description, name, symbol->st_value);
	}
}

static void take_metrics(const char *descriptor, const int64_t metrics[METRIC_COUNT], void *context)
{
	struct description *description = context;
	struct named *kernel;

	HASH_FIND_STR(description->kernels, descriptor, kernel);
	if (kernel)
		memcpy(description->functions.items[kernel->number].metrics, metrics,
		       METRIC_COUNT * sizeof(*metrics));
	else
		description->summary.is_damaged = true;
}

static void add_metadata(struct description *description)
{
	struct metadata_visitor visitor = { .kernel = take_metrics, .context = description };
	struct code_summary *summary = &description->summary;

	elf_each_note(&description->file, "AMDGPU", NOTE_AMDGPU_METADATA, metadata_read, &visitor);
	summary->is_damaged |= visitor.is_damaged;
	if (!*summary->header.target)
		copy_string(summary->header.target, visitor.target);
}

static void add_unit_lines(struct description *description, Dwarf_Die *unit)
{
	struct named *files = NULL, *file;
	typeof(description->lines) *lines = &description->lines;
	size_t first = lines->count, count;
	Dwarf_Lines *rows;

	if (dwarf_getsrclines(unit, &rows, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		const char *name = dwarf_linesrc(row, NULL, NULL);
		Dwarf_Addr address;
		bool ends;
		int line;

		if (!name || dwarf_lineaddr(row, &address) || dwarf_lineno(row, &line) ||
		    dwarf_lineendsequence(row, &ends) || ends)
			continue;
		/* Of several rows for one address, the last that has a line holds. */
		if (lines->count > first && lines->items[lines->count - 1].address == address) {
			if (!line)
				continue;
			lines->count--;
		}
		HASH_FIND_STR(files, name, file);
		if (!file) {
			__auto_free char *path = source_path(unit, name);

			remember(&files, name, add_string(description, path));
			HASH_FIND_STR(files, name, file);
		}
		if (file)
			*vec_add(lines) = (struct code_line){ address, file->number, line };
	}
	hash_for_each_removed(named, files)
		free(named);
}

static void add_lines(struct description *description)
{
	Dwarf *dwarf = dwarf_begin_elf(description->file.elf, DWARF_C_READ, NULL);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		if (die.addr)
			add_unit_lines(description, &die);
	dwarf_end(dwarf);
	sort_by_first_word(description->lines.items, description->lines.count,
			   sizeof(struct code_line));
}

int inspect_code_object(const struct inspect_input *input)
{
	struct description description = {};
	struct code_summary *summary = &description.summary;
	struct buf *answer = input->answer;
	int err = elf_open(&description.file, input->files[0]);

	if (err)
		return err;
	header_identify(description.file.data, description.file.size, &summary->header);
	add_string(&description, "");
	add_functions(&description);
	mark_kernels(&description, &description.file.dynsym);
	mark_kernels(&description, &description.file.symtab);
	add_metadata(&description);
	add_lines(&description);

	summary->function_count = description.functions.count;
	summary->line_count = description.lines.count;
	summary->strings_size = description.strings.size;
	buf_put(answer, summary, sizeof(*summary));
	buf_put(answer, description.functions.items,
		summary->function_count * sizeof(struct code_function));
	buf_put(answer, description.lines.items, summary->line_count * sizeof(struct code_line));
	buf_put(answer, description.strings.data, summary->strings_size);

	hash_for_each_removed(kernel, description.kernels)
		free(kernel);
	free(description.functions.items);
	free(description.lines.items);
	buf_free(&description.strings);
	elf_close(&description.file);
	return 0;
}
