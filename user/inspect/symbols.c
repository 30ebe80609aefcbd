// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/symbols.h"

#include <libiberty/demangle.h>

/* Touches three pages or so, which matters when every library of a node is asked. */
static const Elf64_Sym *find_hashed(const struct elf_file *file, uint64_t table, const char *name)
{
	uint64_t bucket_count = elf_word_at(file, table), first = elf_word_at(file, table + 4);
	uint64_t buckets = table + 16 + elf_word_at(file, table + 8) * 8ULL;
	uint32_t hash = elf_gnu_hash(name);

	if (!bucket_count)
		return NULL;
	for (uint64_t i = elf_word_at(file, buckets + hash % bucket_count * 4);
	     i && i >= first && i < file->dynsym.count; i++) {
		uint32_t link = elf_word_at(file, buckets + (bucket_count + i - first) * 4);
		const Elf64_Sym *symbol = &file->dynsym.symbols[i];

		if ((link | 1) == (hash | 1) && symbol->st_shndx &&
		    !strcmp(symbol_name(&file->dynsym, symbol), name))
			return symbol;
		if (link & 1)
			break;
	}
	return NULL;
}

static const Elf64_Sym *symbol_named_at(const struct symbol_table *table, const char *name,
					bool is_defined)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->symbols[i].st_name == name - table->strings &&
		    (table->symbols[i].st_shndx != SHN_UNDEF) == is_defined)
			return &table->symbols[i];
	return NULL;
}

static const char *find_string(const struct symbol_table *table, const char *after,
			       const char *text, size_t size)
{
	const char *from = after ? after + 1 : table->strings;

	return from ? memmem(from, table->strings + table->strings_size - from, text, size) : NULL;
}

/* Searching the strings first is far quicker than comparing each symbol's name. */
static const Elf64_Sym *find_listed(const struct symbol_table *table, const char *name,
				    bool is_defined)
{
	const Elf64_Sym *symbol = NULL;

	for (const char *at = NULL;
	     !symbol && (at = find_string(table, at, name, strlen(name) + 1));)
		symbol = symbol_named_at(table, at, is_defined);
	return symbol;
}

const Elf64_Sym *symbol_find(const struct elf_file *file, const char *name)
{
	uint64_t hash_table = elf_dynamic(file, DT_GNU_HASH);
	const Elf64_Sym *symbol = hash_table ? find_hashed(file, hash_table, name) :
					       find_listed(&file->dynsym, name, true);

	return symbol ?: find_listed(&file->symtab, name, true);
}

const Elf64_Sym *symbol_imported(const struct elf_file *file, const char *name)
{
	return find_listed(&file->dynsym, name, false);
}

static uint64_t function_address(const Elf64_Sym *symbol)
{
	return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? symbol->st_value : 0;
}

uint64_t symbol_function(const struct elf_file *file, const char *name)
{
	return function_address(symbol_find(file, name));
}

uint64_t symbol_cxx_function(const struct elf_file *file, const char *name)
{
	__auto_free char *part = xformat("%zu%s", strlen(name), name);
	const struct symbol_table *table = &file->symtab;
	uint64_t address = 0;

	for (const char *at = NULL;
	     !address && (at = find_string(table, at, part, strlen(part)));) {
		const char *end = memrchr(table->strings, 0, at - table->strings);

		/* Not a fragment such as .cold, nor something local to the function (_ZZ). */
		if (end && !strchr(at, '.') && starts_with(end + 1, "_Z") && end[3] != 'Z')
			address = function_address(symbol_named_at(table, end + 1, true));
	}
	return address;
}

void function_index_add(function_index *index, const struct symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];
		int binding = ELF64_ST_BIND(symbol->st_info);

		if (function_address(symbol) && symbol->st_shndx && *symbol_name(table, symbol))
			*vec_add(index) = (struct function_symbol){
				symbol->st_value, symbol->st_size, symbol_name(table, symbol),
				binding == STB_GLOBAL ? 2 : binding == STB_WEAK
			};
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return b->preference - a->preference ?: strcmp(a->name, b->name);
}

void function_index_sort(function_index *index)
{
	size_t kept = 0;

	if (index->count)
		qsort(index->items, index->count, sizeof(*index->items), compare_functions);
	vec_for_each(function, index)
		if (!kept || index->items[kept - 1].address != function->address)
			index->items[kept++] = *function;
	index->count = kept;
}

const struct function_symbol *function_index_find(const function_index *index, uint64_t address)
{
	size_t below = count_up_to(index->items, index->count, sizeof(*index->items), address);
	const struct function_symbol *function = below ? &index->items[below - 1] : NULL;

	return function && address - function->address < MAX(function->size, 1) ? function : NULL;
}

char *symbol_demangle(const char *name)
{
	char *bare = xformat("%.*s", (int)strcspn(name, "@"), name);
	char *demangled = cplus_demangle_v3(bare, DMGL_PARAMS | DMGL_ANSI);

	if (!demangled)
		return bare;
	free(bare);
	return demangled;
}
