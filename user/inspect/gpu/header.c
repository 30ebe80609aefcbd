// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/gpu/header.h"

#include <elf.h>

#include "hsa_records.h"
#include "inspect/gpu/metadata.h"

/* The formats are those of LLVM's "User Guide for AMDGPU Backend" and "Clang Offload Bundler". */
#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_BUNDLE_MAGIC "CCOB"
#define SPIRV_TARGET "amdgcnspirv"
#define VERSION_OF_FIRST_ABI 2
#define FLAGS_MACHINE 0xff
#define MACHINE_GFX1030 0x36
#define MACHINE_GFX90A 0x3f
#define FLAGS_V3_XNACK 0x100
#define FLAGS_V3_SRAMECC 0x200
#define FLAGS_XNACK_SHIFT 8
#define FLAGS_SRAMECC_SHIFT 10

/* A later machine is named by the object's metadata, which has the target from version 4. */
static const char *const machines[] = {
	[0x20] = "600",	       [0x21] = "601",		[0x22] = "700",
	[0x23] = "701",	       [0x24] = "702",		[0x25] = "703",
	[0x26] = "704",	       [0x28] = "801",		[0x29] = "802",
	[0x2a] = "803",	       [0x2b] = "810",		[0x2c] = "900",
	[0x2d] = "902",	       [0x2e] = "904",		[0x2f] = "906",
	[0x30] = "908",	       [0x31] = "909",		[0x32] = "90c",
	[0x33] = "1010",       [0x34] = "1011",		[0x35] = "1012",
	[0x36] = "1030",       [0x37] = "1031",		[0x38] = "1032",
	[0x39] = "1033",       [0x3a] = "602",		[0x3b] = "705",
	[0x3c] = "805",	       [0x3d] = "1035",		[0x3e] = "1034",
	[0x3f] = "90a",	       [0x40] = "940",		[0x41] = "1100",
	[0x42] = "1013",       [0x43] = "1150",		[0x44] = "1103",
	[0x45] = "1036",       [0x46] = "1101",		[0x47] = "1102",
	[0x48] = "1200",       [0x4a] = "1151",		[0x4b] = "941",
	[0x4c] = "942",	       [0x4e] = "1201",		[0x4f] = "950",
	[0x51] = "9-generic",  [0x52] = "10-1-generic", [0x53] = "10-3-generic",
	[0x54] = "11-generic", [0x55] = "1152",		[0x58] = "1153",
	[0x59] = "12-generic", [0x5f] = "9-4-generic",
};

static void name_target(uint32_t flags, struct code_header *header)
{
	/* From version 4: unsupported, any, off, on. */
	static const char *const xnack[] = { "", "", ":xnack-", ":xnack+" };
	static const char *const sramecc[] = { "", "", ":sramecc-", ":sramecc+" };
	unsigned int xnack_setting = flags >> FLAGS_XNACK_SHIFT & 3;
	unsigned int sramecc_setting = flags >> FLAGS_SRAMECC_SHIFT & 3;

	if (header->version < 4) {
		/* RDNA 2 and later have no xnack to turn off. */
		xnack_setting = flags & FLAGS_V3_XNACK ? 3 :
				(flags & FLAGS_MACHINE) < MACHINE_GFX1030 ||
						(flags & FLAGS_MACHINE) == MACHINE_GFX90A ?
							 2 :
							 0;
		sramecc_setting = flags & FLAGS_V3_SRAMECC ? 3 : 0;
	}
	header->machine = flags & FLAGS_MACHINE;
	if (header->machine < ARRAY_SIZE(machines) && machines[header->machine])
		snprintf(header->target, sizeof(header->target), "gfx%s%s%s",
			 machines[header->machine], sramecc[sramecc_setting], xnack[xnack_setting]);
}

/* As the loader does: from the first loadable segment to the end of the last. */
static void measure(const uint8_t *bytes, size_t size, const Elf64_Ehdr *elf,
		    struct code_header *header)
{
	Elf64_Phdr segment;

	if (elf->e_phoff > size || elf->e_phnum > (size - elf->e_phoff) / sizeof(segment))
		return;
	for (size_t i = elf->e_phnum; i--;) {
		memcpy(&segment, bytes + elf->e_phoff + i * sizeof(segment), sizeof(segment));
		if (segment.p_type != PT_LOAD)
			continue;
		header->start = segment.p_vaddr;
		header->size = header->size ?: segment.p_vaddr + segment.p_memsz;
	}
}

static void identify_elf(const uint8_t *bytes, size_t size, struct code_header *header)
{
	Elf64_Ehdr elf;

	memcpy(&elf, bytes, sizeof(elf));
	if (elf.e_machine != EM_AMDGPU) {
		header->format = CODE_HOST_ELF;
		return;
	}
	header->format = elf.e_type == ET_REL ? CODE_UNLINKED : CODE_LINKED;
	header->version = elf.e_ident[EI_ABIVERSION] + VERSION_OF_FIRST_ABI;
	name_target(elf.e_flags, header);
	if (!*header->target)
		metadata_find_target(bytes, size, header->target);
	measure(bytes, size, &elf, header);
}

static void list_bundle(const uint8_t *bytes, size_t size, struct code_header *header)
{
	struct {
		uint64_t offset, size, id_size;
	} entry;
	size_t at = strlen(BUNDLE_MAGIC);
	struct buf targets = {};
	uint64_t count;

	memcpy(&count, bytes + at, sizeof(count));
	for (at += sizeof(count); count && size - at >= sizeof(entry);
	     count--, at += entry.id_size) {
		const char *id, *target;

		memcpy(&entry, bytes + at, sizeof(entry));
		at += sizeof(entry);
		if (entry.id_size > size - at)
			break;
		/* Such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-. The host's entry has no GPU. */
		id = (const char *)bytes + at;
		target = memmem(id, entry.id_size, "gfx", 3) ?:
				 memmem(id, entry.id_size, SPIRV_TARGET, strlen(SPIRV_TARGET));
		if (target)
			buf_printf(&targets, "%s%.*s", targets.size ? " " : "",
				   (int)MIN(id + entry.id_size - target, TARGET_NAME_SIZE), target);
	}
	copy_string(header->bundle_targets, buf_string(&targets));
	buf_free(&targets);
}

static bool has_magic(const uint8_t *bytes, size_t size, const char *magic, size_t least)
{
	return size >= least && !memcmp(bytes, magic, strlen(magic));
}

void header_identify(const uint8_t *bytes, size_t size, struct code_header *header)
{
	*header = (struct code_header){ .format = CODE_NOT_ELF };
	if (has_magic(bytes, size, ELFMAG, sizeof(Elf64_Ehdr))) {
		identify_elf(bytes, size, header);
	} else if (has_magic(bytes, size, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC) + sizeof(uint64_t))) {
		header->format = CODE_BUNDLE;
		list_bundle(bytes, size, header);
	} else if (has_magic(bytes, size, COMPRESSED_BUNDLE_MAGIC,
			     strlen(COMPRESSED_BUNDLE_MAGIC))) {
		header->format = CODE_COMPRESSED_BUNDLE;
	}
}

int inspect_code_header(const struct inspect_input *input)
{
	struct code_header header;
	uint8_t start[HSA_HEADER_SIZE];
	ssize_t size;

	if (input->files[0] < 0) {
		header_identify(input->data, input->size, &header);
	} else {
		size = pread(input->files[0], start, sizeof(start), 0);
		if (size < 0)
			return -errno;
		header_identify(start, size, &header);
	}
	buf_put(input->answer, &header, sizeof(header));
	return 0;
}
