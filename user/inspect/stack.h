/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns registers and stack bytes into named frames. */
#pragma once

#include "inspect/inspect_fn.h"
#include "records.h"

#define STACK_DEPTH_MAX 256
/* The `mapping` of a frame that a wild jump has left where there is no code. */
#define STACK_UNMAPPED UINT32_MAX

struct stack_mapping {
	uint64_t start, end, offset;
	uint64_t module; /* 0 for a file that is not to be opened */
};

/* Followed by the mappings, and then the bytes from registers.sp up. */
struct stack_input {
	struct registers registers;
	uint32_t mapping_count;
	uint32_t depth; /* at most this many frames, not counting inlined calls */
	uint64_t caller_sp; /* for a later question: of the user's innermost frame, or 0 */
};

/* The answer is a series of these. Each is followed by its symbol, file and build ID as strings. */
struct stack_frame {
	uint64_t address, offset, sp;
	/* Not 0 in the first frame, and where a signal has interrupted one. */
	uint64_t interrupted_sp;
	uint32_t mapping, line;
	bool has_offset, inlined;
	bool is_outermost; /* without one such, the stack was cut short */
};

inspect_fn inspect_stack;

/* The index of the input's mapping that holds @address, or else their count. */
uint32_t stack_find_mapping(const struct stack_input *input, uint64_t address);

static inline const struct stack_mapping *stack_mappings(const struct stack_input *input)
{
	return (const void *)(input + 1);
}
