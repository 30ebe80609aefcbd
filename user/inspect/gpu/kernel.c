// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/gpu/kernel.h"

#include "inspect/gpu/metadata.h"
#include "inspect/source.h"
#include "inspect/symbols.h"

/*
 * The answer is a series of strings. Each frame has three: its line, function and file. An empty
 * one in the place of a line ends an address's frames.
 */
static void put_place(struct buf *answer, const struct source_place *place)
{
	__auto_free char *function = symbol_demangle(place->function ?: "");

	buf_printf(answer, "%d%c%s%c%s%c", place->line, 0, function, 0, place->file ?: "", 0);
}

int inspect_code_sources(const struct inspect_input *input)
{
	const uint64_t *addresses = input->data;
	struct elf_file file;
	unit_index index;
	Dwarf *dwarf;
	int err = elf_open(&file, input->files[0]);

	if (err)
		return err;
	dwarf = dwarf_begin_elf(file.elf, DWARF_C_READ, NULL);
	index = source_index(dwarf);
	for (size_t i = 0; i < input->size / sizeof(*addresses); i++) {
		struct source_place places[INLINE_DEPTH_MAX];
		size_t count = source_find(&index, addresses[i], places);

		for (size_t depth = 0; depth < count; depth++) {
			if (places[depth].function || places[depth].file)
				put_place(input->answer, &places[depth]);
			free(places[depth].file);
		}
		buf_putc(input->answer, '\0');
	}
	free(index.items);
	dwarf_end(dwarf);
	elf_close(&file);
	return 0;
}

static int ask(struct inspector *inspector, inspect_fn *function, int fd, const void *data,
	       size_t size, struct buf *answer)
{
	struct inspect_request request = { function, data, size, .file_count = 1, .files = { fd } };
	int err = inspector_ask(inspector, &request, answer);

	if (err)
		answer->size = 0;
	return err;
}

int code_sources_read(struct inspector *inspector, int fd, const uint64_t *addresses, size_t count,
		      struct code_sources *sources)
{
	sources->next = 0;
	return ask(inspector, inspect_code_sources, fd, addresses, count * sizeof(*addresses),
		   &sources->answer);
}

/* NULL for an empty one, and at the end. */
static const char *take_string(struct code_sources *sources)
{
	const char *text = buf_string(&sources->answer) + sources->next;

	sources->next = MIN(sources->next + strlen(text) + 1, sources->answer.size);
	return *text ? text : NULL;
}

const struct value *code_sources_add_next(struct code_sources *sources, struct value *fields)
{
	struct value *frames = NULL, *frame = NULL;

	for (const char *text; (text = take_string(sources));) {
		uint64_t line = 0;

		if (frame)
			value_add_bool(frame, "inlined", true);
		frames = frames ?: value_add_array(fields, "frames");
		frame = value_add_object(frames, NULL);
		value_add_string(frame, "symbol", take_string(sources));
		value_add_string(frame, "file", take_string(sources));
		if (parse_number(text, 10, &line) && line)
			value_add_uint(frame, "line", line);
	}
	return frame;
}

int inspect_code_parameters(const struct inspect_input *input)
{
	__auto_free char *descriptor = xformat("%s" DESCRIPTOR_SUFFIX, (const char *)input->data);
	struct parameter_search search = { descriptor, input->answer };
	struct elf_file file;
	int err = elf_open(&file, input->files[0]);

	if (err)
		return err;
	elf_each_note(&file, "AMDGPU", NOTE_AMDGPU_METADATA, metadata_find_parameters, &search);
	elf_close(&file);
	return 0;
}

int code_parameters_read(struct inspector *inspector, int fd, const char *kernel_symbol,
			 parameter_list *parameters)
{
	struct buf answer = {};
	int err = ask(inspector, inspect_code_parameters, fd, kernel_symbol,
		      strlen(kernel_symbol) + 1, &answer);

	*parameters = (parameter_list){ (void *)answer.data,
					answer.size / sizeof(struct kernel_parameter), 0 };
	vec_for_each(parameter, parameters) {
		end_string(parameter->kind);
		end_string(parameter->name);
		end_string(parameter->type);
	}
	return err;
}
