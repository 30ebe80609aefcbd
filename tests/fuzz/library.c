// SPDX-License-Identifier: BSD-2-Clause
/* Any bytes as a mapped library: to be recognised, scanned and unwound through. */
#include "../unit/unit.h"
#include "inspect/dependencies.h"
#include "inspect/stack.h"
#include "runtime/runtimes.h"
#include "trace/watch/planning.h"

#define STACK_WORDS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int library;

static int open_library(struct file_request *request)
{
	return request->kind == WANT_MODULE ? dup(library) : -ENOENT;
}

static void plan(void)
{
	struct plan_options options = { .runtimes = UINT32_MAX };
	struct buf answer = {};

	runtimes_plug_in();
	ask_here(inspect_runtimes, &options, sizeof(options), library, -1, &answer);
	for (size_t i = 0; i < answer.size / sizeof(struct plan); i++)
		if (!plan_validate((struct plan *)answer.data + i))
			abort();
	ask_here(inspect_dependencies, &(bool){ false }, 1, library, -1, &answer);
	buf_free(&answer);
}

/* The file's last bytes serve as the stack, each pair as a return address. */
static void unwind(const uint8_t *data, size_t size)
{
	static uint64_t module;
	struct {
		struct stack_input head;
		struct stack_mapping mapping;
		uint64_t stack[STACK_WORDS];
	} input = { { .mapping_count = 1, .depth = STACK_DEPTH_MAX },
		    .mapping = { 0, size, 0, ++module } };
	struct buf answer = {};

	for (size_t i = 0; i < STACK_WORDS && 2 * i + 2 <= size; i++)
		input.stack[i] =
			(data[size - 2 * i - 1] << 8 | data[size - 2 * i - 2] | 0x1100) % size;
	input.head.registers.ip = input.stack[0];
	ask_here(inspect_stack, &input, sizeof(input), -1, -1, &answer);
	buf_free(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	library = file_of(data, size);
	inspect_open = open_library;
	plan();
	unwind(data, size);
	close(library);
	return 0;
}
