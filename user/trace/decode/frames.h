/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the frames of a hit's stack, and single addresses. For the decoder's thread. */
#pragma once

#include "trace/decode/hit.h"

struct frame {
	uint64_t address, file_offset, offset, sp;
	const char *module, *symbol, *file, *build_id; /* all but the module may be NULL */
	/* Not 0 in the first frame, and in one that a signal has interrupted. */
	uint64_t interrupted_sp;
	int line;
	bool inlined;
	bool is_python; /* it has the address and module of the C frame that runs it */
	bool is_internal; /* not the user's; see caller.h */
	bool is_runtime; /* internal to a traced runtime, rather than to libc or the like */
};

/* Valid until the next call of a function here. */
struct stack {
	VEC(struct frame) frames;
	bool is_whole;
	/* The innermost frame of the user's program, or NULL. */
	const struct frame *caller;
};

/* Unwinds what the probe sent. Returns NULL if it sent nothing. */
const struct stack *frames_unwind(const struct hit *hit);
/*
 * Asks the inspector more about the stack that has just been unwound. @function gets the input of
 * inspect_stack(), and @file unless that is negative. Returns whether it has answered in @size
 * bytes.
 */
bool frames_inspect(const struct hit *hit, inspect_fn *function, int file, void *result,
		    size_t size);
/* Adds `caller` and `stack`, unless @stack is NULL. */
void frames_add_stack(struct event *event, const struct stack *stack);
/* As `caller` has it. Allocated. */
char *frames_name_place(const struct frame *frame);
/* Adds a frame for the function at @address. */
void frames_add_function(const struct hit *hit, struct value *parent, const char *key,
			 uint64_t address);
/* For the decoder itself. */
struct frames *frames_new(struct inspector *inspector);
/* Lets go of the files of the latest stack. */
void frames_release_files(struct frames *frames);
void frames_free(struct frames *frames);
