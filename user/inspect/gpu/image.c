// SPDX-License-Identifier: BSD-2-Clause
/*
 * The runtime keeps a copy of each object as it is loaded, with each segment at its address.
 * That copy lacks .symtab and DWARF, but it stays when the object's buffer or file is gone.
 */
#include "inspect/elf_file.h"
#include "inspect/gpu/code_object.h"

/* Calls @visit with each loadable segment and its bytes in the image, until one fails. */
static int each_segment(int image_fd,
			int (*visit)(const Elf64_Phdr *segment, const void *bytes, void *context),
			void *context)
{
	struct elf_file image;
	int err = elf_open(&image, image_fd);

	if (!err && !elf_segment(&image, PT_LOAD))
		err = -ENOEXEC;
	for (size_t i = 0; i < image.segment_count && !err; i++) {
		const Elf64_Phdr *segment = &image.segments[i];
		const void *bytes = elf_at_offset(&image, segment->p_vaddr, segment->p_filesz);

		/* Linkers put no segment further into the file than into memory. */
		if (segment->p_type == PT_LOAD)
			err = bytes && segment->p_offset <= segment->p_vaddr ?
				      visit(segment, bytes, context) :
				      -ENOEXEC;
	}
	elf_close(&image);
	return err;
}

static int write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
	return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : write_all(fd, bytes, size);
}

static int copy_segment(const Elf64_Phdr *segment, const void *bytes, void *fd)
{
	return write_at(*(int *)fd, segment->p_offset, bytes, segment->p_filesz);
}

int inspect_rebuild_image(const struct inspect_input *input)
{
	const Elf64_Ehdr none = {};
	int out = input->files[1], err = each_segment(input->files[0], copy_segment, &out);

	/* The header still tells of section headers, which are not loaded. */
	err = err ?: write_at(out, offsetof(Elf64_Ehdr, e_shoff), &none, sizeof(none.e_shoff));
	err = err ?: write_at(out, offsetof(Elf64_Ehdr, e_shnum), &none, sizeof(none.e_shnum));
	err = err   ?:
		      write_at(out, offsetof(Elf64_Ehdr, e_shstrndx), &none,
			       sizeof(none.e_shstrndx));
	return err;
}

static int compare_segment(const Elf64_Phdr *segment, const void *bytes, void *file)
{
	const void *other = elf_at_offset(file, segment->p_offset, segment->p_filesz);

	/* Relocations change the writable ones. */
	if (segment->p_flags & PF_W)
		return 0;
	return other && !memcmp(other, bytes, segment->p_filesz) ? 0 : -ESTALE;
}

int inspect_match_image(const struct inspect_input *input)
{
	struct elf_file file;
	int err = elf_open(&file, input->files[1]);

	err = err ?: each_segment(input->files[0], compare_segment, &file);
	elf_close(&file);
	return err;
}
