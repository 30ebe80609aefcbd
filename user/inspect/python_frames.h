/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns what was copied of Python's frames into names and lines. */
#pragma once

#include "inspect/inspect_fn.h"

/* The answer is a series of these, innermost first. Each is followed by its name and its file. */
struct python_place {
	uint64_t c_stack; /* see struct python_frame */
	int32_t line; /* 0 where it is not known */
	bool is_entry;
	bool is_outermost; /* without one such, the frames were cut short */
	bool is_raised; /* it is from a traceback, and has returned */
};

/* Its input is BLOB_PYTHON. */
inspect_fn inspect_python_frames;

/* Appends the characters of a Python string, each of @width bytes, in UTF-8. */
void python_put_string(struct buf *to, const void *characters, size_t size, unsigned int width);
