// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/module.h"

#include <malloc.h>
#include <uthash.h>
#include <utlist.h>

#include "inspect/debug_file.h"
#include "inspect/symbols.h"

#define MODULES_MAX 128
/* With more than this in use, older modules make room before another is loaded. */
#define MEMORY_KEPT_MAX GIB
/* Between requests, even a single module may not keep more. The sandbox allows 4 GiB. */
#define MEMORY_IDLE_MAX (3 * GIB)
#define LOCATIONS_MAX 16384

struct cached_location {
	uint64_t file_offset;
	struct location location;
	UT_hash_handle hh;
};

struct module {
	uint64_t id;
	struct elf_file file, debug, shared_debug; /* each may be closed */
	Dwarf *dwarf, *shared_dwarf;
	char build_id[BUILD_ID_TEXT_SIZE];
	function_index functions;
	unit_index units;
	struct cached_location *locations;
	struct module *prev, *next;
};

/* The most recently used comes first. */
static struct module *modules;
static bool has_grown;

static void forget_locations(struct module *module)
{
	hash_for_each_removed(cached, module->locations) {
		for (size_t i = 0; i < cached->location.place_count; i++) {
			free(cached->location.places[i].symbol);
			free(cached->location.places[i].file);
		}
		free(cached->location.places);
		free(cached->location.rules);
		free(cached);
	}
}

static void unload(struct module *module)
{
	DL_DELETE(modules, module);
	forget_locations(module);
	free(module->functions.items);
	free(module->units.items);
	dwarf_end(module->dwarf);
	dwarf_end(module->shared_dwarf);
	elf_close(&module->file);
	elf_close(&module->debug);
	elf_close(&module->shared_debug);
	free(module);
}

static void load_debug_information(struct module *module)
{
	module->dwarf = dwarf_begin_elf(module->file.elf, DWARF_C_READ, NULL);
	module->units = source_index(module->dwarf);
	if (!module->units.count && debug_file_open(&module->debug, &module->file, module->id)) {
		dwarf_end(module->dwarf);
		module->dwarf = dwarf_begin_elf(module->debug.elf, DWARF_C_READ, NULL);
		module->units = source_index(module->dwarf);
	}
	if (!module->dwarf ||
	    !debug_file_open_shared(&module->shared_debug, module->dwarf, module->id))
		return;
	module->shared_dwarf = dwarf_begin_elf(module->shared_debug.elf, DWARF_C_READ, NULL);
	if (module->shared_dwarf)
		dwarf_setalt(module->dwarf, module->shared_dwarf);
}

static struct module *load(uint64_t id)
{
	__auto_close int fd = inspect_open(&(struct file_request){ id, .kind = WANT_MODULE });
	struct module *module;

	/* Not remembered: another process may still have the file. */
	if (fd < 0)
		return NULL;
	module = xzalloc(sizeof(*module));
	module->id = id;
	if (inspect_insist(elf_open(&module->file, fd)))
		return module;
	elf_build_id(&module->file, module->build_id);
	load_debug_information(module);
	function_index_add(&module->functions, &module->file.symtab);
	function_index_add(&module->functions, &module->file.dynsym);
	function_index_add(&module->functions, &module->debug.symtab);
	function_index_sort(&module->functions);
	return module;
}

static size_t memory_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void make_room(size_t count)
{
	for (; count && (count >= MODULES_MAX || memory_in_use() > MEMORY_KEPT_MAX); count--)
		unload(modules->prev);
}

void modules_trim(void)
{
	while (has_grown && modules && memory_in_use() > MEMORY_IDLE_MAX)
		unload(modules->prev);
	has_grown = false;
}

int inspect_forget_modules(const struct inspect_input *input)
{
	const uint32_t *serials = input->data;
	struct module *module, *next;

	for (size_t i = 0; i < input->size / sizeof(*serials); i++)
		DL_FOREACH_SAFE(modules, module, next)
			if (module->id == module_id_of(serials[i], (uint32_t)module->id))
				unload(module);
	malloc_trim(0);
	return 0;
}

struct module *module_get(uint64_t id)
{
	struct module *module;
	size_t count = 0;

	inspect_blame(id ?: BLAME_REQUEST);
	DL_FOREACH(modules, module) {
		if (module->id == id)
			break;
		count++;
	}
	if (module) {
		DL_DELETE(modules, module);
	} else if (id) {
		make_room(count);
		module = load(id);
		has_grown = true;
	}
	if (!module)
		return NULL;
	DL_PREPEND(modules, module);
	return module->file.elf ? module : NULL;
}

struct elf_file *module_file(struct module *module)
{
	return &module->file;
}

const char *module_symbol(const struct module *module, uint64_t address)
{
	const struct function_symbol *symbol = function_index_find(&module->functions, address);

	return symbol ? symbol->name : NULL;
}

const char *module_build_id(const struct module *module)
{
	return module->build_id;
}

static Dwarf_Frame *find_rules(struct module *module, uint64_t address)
{
	Dwarf_Frame *rules;

	if (!dwarf_cfi_addrframe(elf_cfi(&module->file), address, &rules) ||
	    !dwarf_cfi_addrframe(dwarf_getcfi(module->dwarf), address, &rules))
		return rules;
	return NULL;
}

static bool is_stub(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return !elf_getshdrstrndx(file->elf, &names) &&
			       strstr(elf_strptr(file->elf, names, header.sh_name) ?: "", "plt");
	return false;
}

static void describe(struct module *module, struct location *location)
{
	const struct function_symbol *symbol =
		function_index_find(&module->functions, location->address);
	struct source_place places[INLINE_DEPTH_MAX];
	size_t count = source_find(&module->units, location->address, places);

	/* The offset needs a symbol, so the frame itself is named only by one. */
	places[count - 1].function = symbol ? symbol->name : NULL;
	location->symbol_address = symbol ? symbol->address : 0;
	location->rules = find_rules(module, location->address);
	location->is_stub = !symbol && is_stub(&module->file, location->address);
	location->place_count = count;
	location->places = xresize(NULL, count, sizeof(*location->places));
	for (size_t i = 0; i < count; i++)
		location->places[i] = (struct located_place){
			places[i].function ? symbol_demangle(places[i].function) : NULL,
			places[i].file, places[i].line
		};
}

const struct location *module_locate(struct module *module, uint64_t file_offset)
{
	struct cached_location *cached;
	uint64_t address;

	HASH_FIND(hh, module->locations, &file_offset, sizeof(file_offset), cached);
	if (cached)
		return &cached->location;
	if (!elf_code_address(&module->file, file_offset, &address))
		return NULL;
	if (HASH_COUNT(module->locations) >= LOCATIONS_MAX)
		forget_locations(module);
	cached = xzalloc(sizeof(*cached));
	cached->file_offset = file_offset;
	cached->location.address = address;
	describe(module, &cached->location);
	has_grown = true;
	HASH_ADD(hh, module->locations, file_offset, sizeof(file_offset), cached);
	return &cached->location;
}
