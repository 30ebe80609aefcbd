// SPDX-License-Identifier: BSD-2-Clause
/* Any bytes as a code object, a bundle, a loaded image, a metadata note and a URI. */
#include "../unit/unit.h"
#include "inspect/gpu/kernel.h"
#include "inspect/gpu/metadata.h"
#include "inspect/gpu/uri.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_kernel(const char *descriptor __maybe_unused,
			  const int64_t metrics[METRIC_COUNT] __maybe_unused,
			  void *context __maybe_unused)
{
}

static void describe(int fd, size_t size)
{
	const struct code_line *lines;
	struct code_object object;
	struct buf answer = {};

	if (ask_here(inspect_code_object, NULL, 0, fd, -1, &answer))
		return;
	if (code_object_adopt(&object, &answer))
		abort();
	for (size_t i = 0; i < object.summary->function_count; i++) {
		const struct code_function *function = &object.functions[i];

		if (function->file_offset + function->size > size ||
		    code_function_lines(&object, function, &lines) > object.summary->line_count)
			abort();
	}
	code_object_free(&object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__auto_free char *text = xformat("%.*s", (int)size, (const char *)data);
	__auto_close int fd = file_of(data, size);
	__auto_close int out = file_of(NULL, 0);
	/* Where the seeds have their code. */
	const uint64_t addresses[] = { 0x1500, 0x1e00, 0x1e40 };
	struct buf answer = {};

	describe(fd, size);
	ask_here(inspect_code_header, data, size, -1, -1, &answer);
	ask_here(inspect_match_image, NULL, 0, fd, fd, &answer);
	ask_here(inspect_rebuild_image, NULL, 0, fd, out, &answer);
	ask_here(inspect_code_parameters, "saxpy", sizeof("saxpy"), fd, -1, &answer);
	ask_here(inspect_code_sources, addresses, sizeof(addresses), fd, -1, &answer);
	ask_here(inspect_code_uri, text, strlen(text) + 1, -1, -1, &answer);
	metadata_read(data, size, &(struct metadata_visitor){ .kernel = ignore_kernel });
	buf_free(&answer);
	return 0;
}
