/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What the BPF programs and the collector share about CPython. */
#pragma once

#include "records.h"

#define PYTHON_DEPTH_MAX 128

/* Where one interpreter keeps things. An offset of 0 is absent, unless its comment says not. */
struct python_layout {
	/* _PyRuntime and PyCode_Type, each perhaps with DATA_INDIRECT. */
	__u64 runtime, code_type;
	__u8 minor; /* 11 for Python 3.11; 0 if it is not understood */
	__u8 header; /* sizeof(PyObject), from whose end most objects' fields count */
	__u8 string_kind_shift;
	__u16 first_interpreter, next_interpreter; /* the latter may be 0 */
	__u16 first_thread, next_thread, thread_id, thread_frame;
	/* From 3.10 to 3.12, each run of the interpreter's loop has a "cframe" on the C stack. */
	__u16 thread_cframe, cframe_previous, cframe_frame; /* the last may be 0 */
	__u16 frame_previous, frame_code, frame_instruction, frame_entry; /* the code may be at 0 */
	__u16 code_name, code_file, code_lines, code_first_line, code_bytecode;
	/* From 3.14, each thread of a free-threaded build runs its own copy of the bytecode. */
	__u16 frame_copy, code_copies;
};

/* An interpreter's plan has these notes. */
struct python_notes {
	struct python_layout layout; /* with addresses within the file */
	__u64 code_address, code_offset; /* of its code segment */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PARTS
};

/* BLOB_PYTHON is a series of these, each followed by its parts, without padding. */
struct python_frame {
	/* With is_entry: an address in the stack frame of the C function that runs it, or 0. */
	__u64 c_stack;
	__s32 position; /* of the instruction, in bytes */
	__s32 first_line;
	__s32 line; /* where the interpreter has worked it out already, or else 0 */
	__u32 sizes[PYTHON_PARTS];
	__u8 widths[PYTHON_LINES]; /* of a character of the name and of the file */
	__u8 minor;
	bool is_entry; /* it was called from C */
	bool is_last; /* of the chain */
	bool has_all_lines;
	bool is_traceback; /* which runs from the outermost frame inward */
	bool follows_gap; /* a traceback's outer entries were left out */
};

/* Where the probe finds the exception. */
enum python_op {
	PYTHON_OP_AUDIT, /* the sixth argument of the call that announces any sys.excepthook */
	PYTHON_OP_HOOK, /* the arguments of the original sys.excepthook */
	PYTHON_OP_THREAD_HOOK, /* the argument of the original threading.excepthook */
};

#define PYTHON_ARGUMENTS_MAX 4
/* The arguments, and then an OSError's two file names. */
#define PYTHON_VALUES (PYTHON_ARGUMENTS_MAX + 2)
#define PYTHON_TEXT_MAX 4096

/* A string's characters are in BLOB_DATA, at PYTHON_TEXT_MAX times the value's index. */
struct python_value {
	char type[24]; /* empty if there is no such value */
	__u64 words[2]; /* the start of the object's body */
	__u32 size;
	__u8 width; /* 0 unless it is a string */
};

struct python_exception_record {
	struct record head;
	char type[96], module[96];
	__u32 argument_count;
	__u8 minor;
	bool is_os_error;
	struct python_value values[PYTHON_VALUES];
};
