// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/elf_file.h"

#include <stdalign.h>
#include <sys/mman.h>
#include <sys/stat.h>

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_GOT R_X86_64_GLOB_DAT
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define RELOCATION_GOT R_AARCH64_GLOB_DAT
#else
#error "accelsnoop runs on x86-64 and arm64"
#endif

const void *elf_at_offset(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset ? file->data + offset : NULL;
}

/* A table that is misaligned is as good as none. */
#define aligned_table(type, pointer)                                       \
	({                                                                 \
		const void *p_ = (pointer);                                \
		(const type *)((uintptr_t)p_ % alignof(type) ? NULL : p_); \
	})

const Elf64_Phdr *elf_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

const Elf64_Phdr *elf_segment_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

const void *elf_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
	const Elf64_Phdr *segment = elf_segment_at(file, address);
	uint64_t into = segment ? address - segment->p_vaddr : 0;

	if (!segment || into > segment->p_filesz || size > segment->p_filesz - into)
		return NULL;
	return elf_at_offset(file, segment->p_offset + into, size);
}

const char *elf_string_at(const struct elf_file *file, uint64_t address)
{
	const char *text = elf_at(file, address, 1);

	return text && memchr(text, 0, (const char *)file->data + file->size - text) ? text : NULL;
}

uint32_t elf_word_at(const struct elf_file *file, uint64_t address)
{
	const void *stored = elf_at(file, address, sizeof(uint32_t));
	uint32_t word = 0;

	if (stored)
		memcpy(&word, stored, sizeof(word));
	return word;
}

bool elf_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		/* A return address may lie just past the end. */
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset - segment->p_offset <= segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

uint64_t elf_find_bytes(const struct elf_file *file, const void *bytes, size_t size, uint64_t after)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		const uint8_t *data = elf_at_offset(file, segment->p_offset, segment->p_filesz);
		uint64_t skip = after >= segment->p_vaddr ? after - segment->p_vaddr + 1 : 0;
		const uint8_t *found;

		if (segment->p_type != PT_LOAD || !data || skip >= segment->p_filesz)
			continue;
		found = memmem(data + skip, segment->p_filesz - skip, bytes, size);
		if (found)
			return segment->p_vaddr + (found - data);
	}
	return 0;
}

uint64_t elf_dynamic(const struct elf_file *file, int64_t tag)
{
	for (size_t i = 0; i < file->dynamic_count; i++)
		if (file->dynamic[i].d_tag == tag)
			return file->dynamic[i].d_un.d_val;
	return 0;
}

const char *elf_dynamic_string(const struct elf_file *file, int64_t tag)
{
	uint64_t index = elf_dynamic(file, tag);

	return index && index < file->dynsym.strings_size ? file->dynsym.strings + index : NULL;
}

bool elf_is_program(const struct elf_file *file)
{
	return file->header->e_type == ET_EXEC || elf_dynamic(file, DT_FLAGS_1) & DF_1_PIE ||
	       (elf_segment(file, PT_INTERP) && !elf_dynamic(file, DT_SONAME));
}

bool elf_is_native(const struct elf_file *file)
{
	return file->header->e_machine == NATIVE_MACHINE;
}

static const Elf64_Rela *relocations(const struct elf_file *file, size_t *count)
{
	uint64_t size = elf_dynamic(file, DT_RELASZ);
	const Elf64_Rela *table =
		aligned_table(Elf64_Rela, elf_at(file, elf_dynamic(file, DT_RELA), size));

	*count = table ? size / sizeof(*table) : 0;
	return table;
}

uint64_t elf_pointer(const struct elf_file *file, uint64_t address)
{
	const void *stored = elf_at(file, address, sizeof(uint64_t));
	size_t count;
	const Elf64_Rela *table = relocations(file, &count);
	/* Linkers put the relative ones first, in order of address. */
	size_t sorted = MIN(elf_dynamic(file, DT_RELACOUNT), count);
	size_t below = count_up_to(table, sorted, sizeof(*table), address);
	uint64_t pointer = 0;

	if (below && table[below - 1].r_offset == address)
		return table[below - 1].r_addend;
	for (size_t i = sorted; i < count; i++) {
		size_t symbol = ELF64_R_SYM(table[i].r_info);

		if (table[i].r_offset != address)
			continue;
		if (ELF64_R_TYPE(table[i].r_info) == RELOCATION_RELATIVE)
			return table[i].r_addend;
		if (symbol >= file->dynsym.count || !file->dynsym.symbols[symbol].st_shndx)
			return 0;
		return file->dynsym.symbols[symbol].st_value + table[i].r_addend;
	}
	/* Fixed addresses and packed relocations keep the value in place. */
	if (stored)
		memcpy(&pointer, stored, sizeof(pointer));
	return pointer;
}

uint64_t elf_got_entry(const struct elf_file *file, const Elf64_Sym *symbol)
{
	uintptr_t index = ((uintptr_t)symbol - (uintptr_t)file->dynsym.symbols) / sizeof(*symbol);
	size_t count;
	const Elf64_Rela *table = relocations(file, &count);

	for (size_t i = 0; i < count && index < file->dynsym.count; i++)
		if (table[i].r_info == ELF64_R_INFO(index, RELOCATION_GOT))
			return table[i].r_offset;
	return 0;
}

void elf_each_note(const struct elf_file *file, const char *owner, uint32_t type,
		   void (*visit)(const void *data, size_t size, void *context), void *context)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		size_t at = 0, name, body;
		Elf_Data *notes;
		GElf_Nhdr note;

		if (segment->p_type != PT_NOTE ||
		    !elf_at_offset(file, segment->p_offset, segment->p_filesz))
			continue;
		notes = elf_getdata_rawchunk(file->elf, (int64_t)segment->p_offset,
					     segment->p_filesz,
					     segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
		while (notes && (at = gelf_getnote(notes, at, &note, &name, &body)))
			if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
			    !memcmp((char *)notes->d_buf + name, owner, note.n_namesz))
				visit((char *)notes->d_buf + body, note.n_descsz, context);
	}
}

void build_id_to_text(const void *id, size_t size, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < size && size <= BUILD_ID_TEXT_SIZE / 2; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
}

static void take_build_id(const void *id, size_t size, void *text)
{
	build_id_to_text(id, size, text);
}

void elf_build_id(const struct elf_file *file, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	elf_each_note(file, ELF_NOTE_GNU, NT_GNU_BUILD_ID, take_build_id, text);
}

Dwarf_CFI *elf_cfi(struct elf_file *file)
{
	if (!file->cfi)
		file->cfi = dwarf_getcfi_elf(file->elf);
	return file->cfi;
}

static struct symbol_table symbol_table(const void *symbols, size_t count, const char *strings,
					size_t strings_size)
{
	struct symbol_table table = { aligned_table(Elf64_Sym, symbols), count, strings,
				      strings_size };

	if (!table.symbols || !strings || !strings_size || strings[strings_size - 1])
		return (struct symbol_table){};
	return table;
}

/* Nothing states the number of dynamic symbols, but either hash table implies it. */
static size_t count_dynamic_symbols(const struct elf_file *file)
{
	uint64_t sysv = elf_dynamic(file, DT_HASH), gnu = elf_dynamic(file, DT_GNU_HASH);
	const uint32_t *head = aligned_table(uint32_t, elf_at(file, sysv ?: gnu, 16)), *buckets;
	const uint32_t *link;
	uint64_t buckets_at, last = 0;

	if (!head || !(sysv || gnu))
		return 0;
	if (sysv)
		return head[1];
	buckets_at = gnu + 16 + head[2] * 8ULL;
	buckets = aligned_table(uint32_t, elf_at(file, buckets_at, head[0] * 4ULL));
	for (uint32_t i = 0; buckets && i < head[0]; i++)
		last = MAX(last, buckets[i]);
	if (last < head[1])
		return head[1];
	do
		link = aligned_table(
			uint32_t, elf_at(file, buckets_at + (head[0] + last++ - head[1]) * 4, 4));
	while (link && !(*link & 1));
	return last;
}

static void find_dynamic(struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_segment(file, PT_DYNAMIC);
	size_t count, size;

	if (!segment)
		return;
	file->dynamic =
		aligned_table(Elf64_Dyn, elf_at_offset(file, segment->p_offset, segment->p_filesz));
	while (file->dynamic && file->dynamic_count < segment->p_filesz / sizeof(Elf64_Dyn) &&
	       file->dynamic[file->dynamic_count].d_tag != DT_NULL)
		file->dynamic_count++;
	count = count_dynamic_symbols(file);
	size = elf_dynamic(file, DT_STRSZ);
	file->dynsym =
		symbol_table(elf_at(file, elf_dynamic(file, DT_SYMTAB), count * sizeof(Elf64_Sym)),
			     count, elf_at(file, elf_dynamic(file, DT_STRTAB), size), size);
}

static void find_symtab(struct elf_file *file)
{
	GElf_Shdr symbols, strings;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &symbols) && symbols.sh_type == SHT_SYMTAB &&
		    gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &strings))
			file->symtab = symbol_table(
				elf_at_offset(file, symbols.sh_offset, symbols.sh_size),
				symbols.sh_size / sizeof(Elf64_Sym),
				elf_at_offset(file, strings.sh_offset, strings.sh_size),
				strings.sh_size);
}

/* libelf maps only what it can stat, and FUSE may let nobody but its user do that. */
static int begin_libelf(struct elf_file *file, int fd)
{
	struct stat status;
	void *image;

	elf_version(EV_CURRENT);
	if (!fstat(fd, &status)) {
		file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
		if (file->elf && !elf_rawfile(file->elf, NULL))
			return -EIO;
		elf_cntl(file->elf, ELF_C_FDDONE);
		return 0;
	}
	image = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (image == MAP_FAILED)
		return -errno;
	file->elf_image = image;
	file->elf = elf_memory(image, file->size);
	return 0;
}

int elf_open(struct elf_file *file, int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	const Elf64_Ehdr *header;
	void *data;
	int err;

	*file = (struct elf_file){};
	if (size < (off_t)sizeof(*header))
		return size < 0 ? -errno : -ENOEXEC;
	/* libelf's mapping is private, so the kernel writes anybody's uprobes into it. */
	data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (data == MAP_FAILED)
		return -errno;
	file->size = size;
	file->data = data;
	header = file->header = data;
	err = memcmp(data, ELFMAG, SELFMAG) != 0 ? -ENOEXEC : begin_libelf(file, fd);
	if (!err && elf_kind(file->elf) != ELF_K_ELF)
		err = -ENOEXEC;
	if (err)
		goto fail;
	err = -ENOTSUP;
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		goto fail;
	file->segments =
		aligned_table(Elf64_Phdr, elf_at_offset(file, header->e_phoff,
							header->e_phnum * sizeof(Elf64_Phdr)));
	file->segment_count = file->segments ? header->e_phnum : 0;
	find_dynamic(file);
	find_symtab(file);
	return 0;
fail:
	elf_close(file);
	return err;
}

void elf_close(struct elf_file *file)
{
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	elf_end(file->elf);
	if (file->elf_image)
		munmap(file->elf_image, file->size);
	if (file->data)
		munmap((void *)file->data, file->size);
	*file = (struct elf_file){};
}
