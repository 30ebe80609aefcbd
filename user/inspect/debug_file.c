// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "inspect/inspect_fn.h"

struct wanted {
	uint64_t module;
	char build_id[BUILD_ID_TEXT_SIZE];
	bool symbols_will_do;
	GElf_Word checksum; /* counts only without a build ID */
};

static bool matches(const struct elf_file *candidate, const struct wanted *wanted)
{
	char build_id[BUILD_ID_TEXT_SIZE];
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(candidate->elf, &id);

	if (!*wanted->build_id)
		return crc32_z(0, candidate->data, candidate->size) == wanted->checksum;
	build_id_to_text(id, MAX(size, 0), build_id);
	return !strcmp(build_id, wanted->build_id);
}

/* The module itself matches too, and so may another stripped copy of it. */
static bool adds_something(const struct elf_file *candidate, const struct wanted *wanted)
{
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(candidate->elf, section));)
		if (gelf_getshdr(section, &header) && !elf_getshdrstrndx(candidate->elf, &names) &&
		    strstr(elf_strptr(candidate->elf, names, header.sh_name) ?: "", "debug_"))
			return true;
	return wanted->symbols_will_do && candidate->symtab.count;
}

static bool search(struct elf_file *found, const struct wanted *wanted, enum wanted_file kind,
		   const char *name)
{
	struct file_request request = { .module = wanted->module, .kind = kind };

	for (copy_string(request.name, name);; request.place++) {
		__auto_close int fd = inspect_open(&request);

		if (fd < 0)
			return false;
		if (!inspect_insist(elf_open(found, fd)) && matches(found, wanted) &&
		    adds_something(found, wanted))
			return true;
		elf_close(found);
	}
}

static bool find(struct elf_file *found, const struct wanted *wanted, const char *link)
{
	if (*wanted->build_id && search(found, wanted, WANT_BY_BUILD_ID, wanted->build_id))
		return true;
	return (link || *wanted->build_id) && search(found, wanted, WANT_BY_LINK, link ?: "");
}

bool debug_file_open(struct elf_file *debug, const struct elf_file *file, uint64_t module)
{
	struct wanted wanted = { .module = module, .symbols_will_do = !file->symtab.count };
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &wanted.checksum);

	elf_build_id(file, wanted.build_id);
	return find(debug, &wanted, link);
}

bool debug_file_open_shared(struct elf_file *shared, Dwarf *dwarf, uint64_t module)
{
	struct wanted wanted = { .module = module };
	const char *link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);

	if (size <= 0)
		return false;
	build_id_to_text(id, size, wanted.build_id);
	return find(shared, &wanted, link);
}
