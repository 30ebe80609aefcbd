// SPDX-License-Identifier: BSD-2-Clause
/* The collector's side: asks about a code object, and checks the answer before anyone uses it. */
#include "inspect/gpu/code_object.h"

#include <fnmatch.h>

static void end_strings(struct code_header *header)
{
	end_string(header->target);
	end_string(header->bundle_targets);
}

static bool is_sound(const struct code_object *object)
{
	const struct code_summary *summary = object->summary;

	if (!summary->strings_size || object->strings[summary->strings_size - 1])
		return false;
	for (size_t i = 0; i < summary->function_count; i++)
		if (MAX(object->functions[i].symbol, object->functions[i].name) >=
		    summary->strings_size)
			return false;
	for (size_t i = 0; i < summary->line_count; i++)
		if (object->lines[i].file >= summary->strings_size)
			return false;
	return true;
}

int code_object_adopt(struct code_object *object, struct buf *answer)
{
	struct code_summary *summary = (void *)answer->data;
	size_t size = answer->size;

	*object = (struct code_object){ .summary = summary, .storage = *answer };
	*answer = (struct buf){};
	if (size < sizeof(*summary) || summary->function_count > size ||
	    summary->line_count > size || summary->strings_size > size ||
	    size != sizeof(*summary) + summary->function_count * sizeof(struct code_function) +
			    summary->line_count * sizeof(struct code_line) + summary->strings_size)
		goto malformed;
	end_strings(&summary->header);
	object->functions = (const void *)(summary + 1);
	object->lines = (const void *)(object->functions + summary->function_count);
	object->strings = (const void *)(object->lines + summary->line_count);
	if (is_sound(object))
		return 0;
malformed:
	code_object_free(object);
	return -EPROTO;
}

int code_object_read(struct inspector *inspector, int fd, struct code_object *object)
{
	struct inspect_request request = { .function = inspect_code_object,
					   .file_count = 1,
					   .files = { fd } };
	struct buf answer = {};
	int err = inspector_ask(inspector, &request, &answer) ?: code_object_adopt(object, &answer);

	buf_free(&answer);
	return err;
}

void code_object_free(struct code_object *object)
{
	buf_free(&object->storage);
	*object = (struct code_object){};
}

int code_header_read(struct inspector *inspector, int fd, const void *bytes, size_t size,
		     struct code_header *header)
{
	struct inspect_request request = {
		inspect_code_header, bytes, size, fd >= 0, { fd }, NULL, NULL
	};
	struct buf answer = {};
	int err = inspector_ask(inspector, &request, &answer);

	if (!err && answer.size != sizeof(*header))
		err = -EPROTO;
	if (!err) {
		memcpy(header, answer.data, sizeof(*header));
		end_strings(header);
	}
	buf_free(&answer);
	return err;
}

const struct code_function *code_function_at(const struct code_object *object, uint64_t address)
{
	const struct code_function *functions = object->functions;
	size_t below = count_up_to(functions, object->summary->function_count, sizeof(*functions),
				   address);

	if (!below || address - functions[below - 1].address >= functions[below - 1].size)
		return NULL;
	return &functions[below - 1];
}

const struct code_function *code_kernel_described_at(const struct code_object *object,
						     uint64_t address)
{
	for (size_t i = 0; i < object->summary->function_count; i++)
		if (object->functions[i].descriptor &&
		    address - object->functions[i].descriptor < KERNEL_DESCRIPTOR_SIZE)
			return &object->functions[i];
	return NULL;
}

size_t code_function_lines(const struct code_object *object, const struct code_function *function,
			   const struct code_line **first)
{
	size_t count = object->summary->line_count, size = sizeof(**first);
	size_t start = count_up_to(object->lines, count, size, function->address - 1);
	size_t end =
		count_up_to(object->lines, count, size, function->address + function->size - 1);

	*first = object->lines + start;
	return end > start ? end - start : 0;
}

const struct code_line *code_line_at(const struct code_object *object,
				     const struct code_function *function, uint64_t address)
{
	const struct code_line *lines;
	size_t count = code_function_lines(object, function, &lines);

	count = count_up_to(lines, count, sizeof(*lines), address);
	return count && lines[count - 1].line ? &lines[count - 1] : NULL;
}

bool code_name_matches(const char *pattern, const char *name, const char *symbol)
{
	return !pattern || strstr(name, pattern) || strstr(symbol, pattern) ||
	       !fnmatch(pattern, name, 0) || !fnmatch(pattern, symbol, 0);
}
