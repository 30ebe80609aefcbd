/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Walks a thread's Python frames, a step at a time. It compiles as BPF, for the current thread, and
 * as user code, for a parked one. The file that includes it defines python_read().
 */
#pragma once

#include "python_records.h"

/* Inlined always, since old verifiers let no pointer into a function. */
#define PYTHON_STEP static inline __attribute__((always_inline))

/* These count from the end of an object's header, and hold from 3.9 to 3.14. */
#define PYTHON_OBJECT_TYPE (-8)
#define PYTHON_TYPE_FLAGS 152
#define PYTHON_STRING_STATE 16
#define PYTHON_BYTES_DATA 16
#define PYTHON_TRACEBACK_FRAME 8
#define PYTHON_TRACEBACK_POSITION 16
#define PYTHON_FRAME_OBJECT_FRAME 8

#define PYTHON_IS_BYTES (1 << 27)
#define PYTHON_IS_STRING (1 << 28)
/* Bits of a string's state, counted from its three of width. */
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16
/* From 3.12, a frame with this owner or a later one only marks a call from C. */
#define PYTHON_OWNED_BY_C 3
/* From 3.14, a frame's reference to its code has flags in these bits. */
#define PYTHON_REFERENCE_TAG 7ULL

/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
#define PYTHON_THREAD_SIZE_MAX 4096
#define PYTHON_SEEK_ROOT 64
#define PYTHON_SEEK_MAX (PYTHON_SEEK_ROOT * PYTHON_SEEK_ROOT)
#define PYTHON_LINES_MAX (256 * 1024)
/* What a byte of bytecode takes in a line table at most, in practice. */
#define PYTHON_LINES_PER_BYTE 8
#define PYTHON_WINDOW_WORDS 21
#define PYTHON_POSITION_UNKNOWN 0x7fffffff

struct python_walk {
	__u64 code_type;
	__u64 thread_pointer, interpreter, thread; /* while the thread is sought */
	__u64 next; /* frame, or entry of a traceback */
	__u64 cframe;
	__u64 parts[PYTHON_PARTS]; /* where those of the latest frame are */
	bool is_traceback, has_checked_types;
	/* The start of the frame or code object at hand. One read costs far less than five. */
	__u64 window[PYTHON_WINDOW_WORDS];
};

/* Zeroes @to on failure. */
PYTHON_STEP void python_read(const struct python_walk *walk, void *to, __u32 size, __u64 address);

PYTHON_STEP __u64 python_peek(const struct python_walk *walk, __u64 address)
{
	__u64 word;

	python_read(walk, &word, sizeof(word), address);
	return word;
}

PYTHON_STEP __u64 python_window_index(__u64 offset)
{
	__u64 index = offset / sizeof(__u64);

	/* Old verifiers would otherwise see one copy tested and another used. */
	asm volatile("" : "+r"(index));
	if (index >= PYTHON_WINDOW_WORDS)
		index = 0;
	asm volatile("" : "+r"(index));
	return index;
}

/* Fills the window, up to and with the word at @last. */
PYTHON_STEP void python_fetch(struct python_walk *walk, __u64 object, __u64 last)
{
	python_read(walk, walk->window, (python_window_index(last) + 1) * sizeof(__u64), object);
}

/* No field crosses a word. What follows a smaller one is left in the upper bits. */
PYTHON_STEP __u64 python_field(const struct python_walk *walk, __u64 offset)
{
	return walk->window[python_window_index(offset)] >> offset % sizeof(__u64) * 8;
}

PYTHON_STEP __u64 python_variable(const struct python_walk *walk, __u64 address)
{
	return address & DATA_INDIRECT ? python_peek(walk, address & ~DATA_INDIRECT) : address;
}

PYTHON_STEP __u64 python_type(const struct python_layout *layout, const struct python_walk *walk,
			      __u64 object)
{
	return python_peek(walk, object + layout->header + PYTHON_OBJECT_TYPE);
}

PYTHON_STEP __u64 python_flags(const struct python_layout *layout, const struct python_walk *walk,
			       __u64 object)
{
	return python_peek(walk,
			   python_type(layout, walk, object) + layout->header + PYTHON_TYPE_FLAGS);
}

/* Returns where the characters of a string are. */
PYTHON_STEP __u64 python_string(const struct python_layout *layout, const struct python_walk *walk,
				__u64 object, __u32 *size, __u8 *width)
{
	__u64 body = object + layout->header;
	__u64 state = python_peek(walk, body + PYTHON_STRING_STATE) >> layout->string_kind_shift;
	__u64 bytes = python_peek(walk, body) * (state & 7);
	/* 3.12 dropped a pointer from every string, and a length from those that are not ASCII. */
	__u64 data = body + (layout->minor < 12 ? 32 : 24);

	*size = bytes < PYTHON_TEXT_MAX ? bytes : PYTHON_TEXT_MAX;
	*width = state & 7;
	if (state & PYTHON_STRING_COMPACT && state & PYTHON_STRING_ASCII)
		return data;
	data += layout->minor < 12 ? 24 : 16;
	return state & PYTHON_STRING_COMPACT ? data : python_peek(walk, data);
}

PYTHON_STEP void python_begin(const struct python_layout *layout, struct python_walk *walk,
			      __u64 thread_pointer)
{
	walk->code_type = python_variable(walk, layout->code_type);
	walk->thread_pointer = thread_pointer;
	walk->interpreter = python_peek(walk, python_variable(walk, layout->runtime) +
						      layout->first_interpreter);
	walk->thread = walk->next = walk->cframe = 0;
	walk->is_traceback = walk->has_checked_types = false;
}

/* Passes the next frame if it only marks a call from C, and returns its address. */
PYTHON_STEP __u64 python_pass_marker(const struct python_layout *layout, struct python_walk *walk)
{
	__u64 frame = walk->next;

	if (layout->minor < 12 || !frame ||
	    (__u8)python_peek(walk, frame + layout->frame_entry) < PYTHON_OWNED_BY_C)
		return 0;
	walk->next = python_peek(walk, frame + layout->frame_previous);
	return frame;
}

/* Looks at one more thread. Returns true once the search is over, found or not. */
PYTHON_STEP bool python_seek(const struct python_layout *layout, struct python_walk *walk)
{
	__u64 thread = walk->thread;

	if (!thread) {
		if (!walk->interpreter)
			return true;
		walk->thread = python_peek(walk, walk->interpreter + layout->first_thread);
		walk->interpreter = python_peek(walk, walk->interpreter + layout->next_interpreter);
		return false;
	}
	walk->thread = python_peek(walk, thread + layout->next_thread);
	if (walk->thread_pointer - python_peek(walk, thread + layout->thread_id) >=
	    PYTHON_THREAD_SIZE_MAX)
		return false;
	if (layout->thread_cframe)
		walk->cframe = python_peek(walk, thread + layout->thread_cframe);
	walk->next = python_peek(walk, layout->thread_frame ? thread + layout->thread_frame :
							      walk->cframe + layout->cframe_frame);
	python_pass_marker(layout, walk);
	return walk->next;
}

/* With the frame in the window. */
PYTHON_STEP __s32 python_position(const struct python_layout *layout,
				  const struct python_walk *walk, __u64 code)
{
	__u64 instruction = python_field(walk, layout->frame_instruction);
	__u64 bytecode = code + layout->code_bytecode;

	if (layout->minor < 11)
		return (__s32)instruction * (layout->minor == 10 ? 2 : 1);
	if (layout->code_copies) {
		__u64 index = (__u32)python_field(walk, layout->frame_copy);

		bytecode = python_peek(walk, python_peek(walk, code + layout->code_copies) +
						     (1 + index) * sizeof(bytecode));
	}
	/* A frame that has not begun points to the instruction before its first. */
	if (instruction + 2 - bytecode > PYTHON_POSITION_UNKNOWN)
		return PYTHON_POSITION_UNKNOWN;
	return (__s32)(instruction - bytecode);
}

/* Both return the frame's code. */

PYTHON_STEP __u64 python_take_running(const struct python_layout *layout, struct python_walk *walk,
				      struct python_frame *out)
{
	__u64 code;

	python_fetch(walk, walk->next, layout->frame_entry ?: layout->frame_instruction);
	code = python_field(walk, layout->frame_code) & ~PYTHON_REFERENCE_TAG;
	out->position = python_position(layout, walk, code);
	walk->next = python_field(walk, layout->frame_previous);
	if (layout->minor >= 12) {
		out->c_stack = python_pass_marker(layout, walk);
		out->is_entry = out->c_stack;
	} else if (layout->minor < 11 || (__u8)python_field(walk, layout->frame_entry)) {
		out->is_entry = true;
		out->c_stack = walk->cframe;
		if (walk->cframe)
			walk->cframe = python_peek(walk, walk->cframe + layout->cframe_previous);
	}
	return code;
}

PYTHON_STEP __u64 python_take_raised(const struct python_layout *layout, struct python_walk *walk,
				     struct python_frame *out)
{
	__u64 body = walk->next + layout->header;
	__u64 frame = python_peek(walk, body + PYTHON_TRACEBACK_FRAME);
	__u64 position_and_line = python_peek(walk, body + PYTHON_TRACEBACK_POSITION);

	if (layout->minor >= 11)
		frame = python_peek(walk, frame + layout->header + PYTHON_FRAME_OBJECT_FRAME);
	out->is_traceback = true;
	out->position = (__s32)position_and_line;
	out->line = (__s32)(position_and_line >> 32);
	walk->next = python_peek(walk, body);
	return python_peek(walk, frame + layout->frame_code) & ~PYTHON_REFERENCE_TAG;
}

/* Fills @out, which starts zeroed. Returns false at the end, or at what is no frame. */
PYTHON_STEP bool python_next(const struct python_layout *layout, struct python_walk *walk,
			     struct python_frame *out)
{
	__u64 code, name, file, lines, size, needed;

	if (!walk->next)
		return false;
	code = walk->is_traceback ? python_take_raised(layout, walk, out) :
				    python_take_running(layout, walk, out);
	python_fetch(walk, code, layout->code_lines);
	if (python_field(walk, layout->header + PYTHON_OBJECT_TYPE) != walk->code_type)
		return false;
	name = python_field(walk, layout->code_name);
	file = python_field(walk, layout->code_file);
	lines = python_field(walk, layout->code_lines);
	/* Once shows whether the layout is this build's. */
	if (!walk->has_checked_types && (!(python_flags(layout, walk, name) &
					   python_flags(layout, walk, file) & PYTHON_IS_STRING) ||
					 !(python_flags(layout, walk, lines) & PYTHON_IS_BYTES)))
		return false;
	walk->has_checked_types = true;
	walk->parts[PYTHON_NAME] = python_string(layout, walk, name, &out->sizes[PYTHON_NAME],
						 &out->widths[PYTHON_NAME]);
	walk->parts[PYTHON_FILE] = python_string(layout, walk, file, &out->sizes[PYTHON_FILE],
						 &out->widths[PYTHON_FILE]);
	size = python_peek(walk, lines + layout->header);
	needed = (__u64)(out->position + 16LL) * PYTHON_LINES_PER_BYTE;
	if (needed > PYTHON_LINES_MAX)
		needed = PYTHON_LINES_MAX;
	out->has_all_lines = size <= needed;
	out->sizes[PYTHON_LINES] = size <= needed ? size : needed;
	walk->parts[PYTHON_LINES] = lines + layout->header + PYTHON_BYTES_DATA;
	out->first_line = (__s32)python_field(walk, layout->code_first_line);
	out->minor = layout->minor;
	out->is_last = !walk->next;
	return true;
}
