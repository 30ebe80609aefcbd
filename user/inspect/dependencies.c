// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/dependencies.h"

#include "inspect/elf_file.h"

int inspect_dependencies(const struct inspect_input *input)
{
	struct elf_file file;
	int err = elf_open(&file, input->files[0]);

	if (err)
		return err;
	if (!elf_is_native(&file) || (*(const bool *)input->data && !elf_is_program(&file)))
		err = -ENOEXEC;
	for (size_t i = 0; i < file.dynamic_count && !err; i++) {
		const Elf64_Dyn *entry = &file.dynamic[i];
		int tag = entry->d_tag == DT_NEEDED  ? TAG_NEEDED :
			  entry->d_tag == DT_RPATH   ? TAG_RPATH :
			  entry->d_tag == DT_RUNPATH ? TAG_RUNPATH :
						       0;

		if (tag && entry->d_un.d_val < file.dynsym.strings_size)
			buf_printf(input->answer, "%c%s%c", tag,
				   file.dynsym.strings + entry->d_un.d_val, '\0');
	}
	elf_close(&file);
	return err;
}
