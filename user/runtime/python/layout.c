// SPDX-License-Identifier: BSD-2-Clause
/* Recognises CPython by what it exports, and finds out where it keeps its threads and frames. */
#include "inspect/symbols.h"
#include "runtime/python/python.h"

#define MINOR_FIRST 9
#define MINOR_LAST 14
/* From this version, _PyRuntime starts with a table of offsets for debuggers. */
#define MINOR_WITH_TABLE 13
#define TABLE_COOKIE "xdebugpy"
#define TABLE_WORDS 64
#define TABLE_IS_FREE_THREADED 2
/* In Py_Version. Structures no longer change once a version is a release candidate. */
#define LEVEL_CANDIDATE 0xc

/*
 * Up to 3.12 these are the offsets, as each version's headers give them. Later they are the numbers
 * of the words in the table.
 */
/* clang-format off */
static const struct python_layout layouts[] = {
	{ .minor = 9, .first_interpreter = 32, .first_thread = 8, .next_thread = 8,
	  .thread_id = 176, .thread_frame = 24,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
	  .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40 },
	{ .minor = 10, .first_interpreter = 32, .first_thread = 8, .next_thread = 8,
	  .thread_id = 176, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	  .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40 },
	{ .minor = 11, .first_interpreter = 40, .first_thread = 16, .next_thread = 8,
	  .thread_id = 152, .thread_cframe = 56, .cframe_previous = 16, .cframe_frame = 8,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_entry = 68,
	  .code_name = 120, .code_file = 112, .code_lines = 136, .code_first_line = 72,
	  .code_bytecode = 184 },
	{ .minor = 12, .first_interpreter = 40, .first_thread = 72, .next_thread = 8,
	  .thread_id = 136, .thread_cframe = 56,
	  .frame_previous = 8, .frame_instruction = 56, .frame_entry = 70,
	  .code_name = 120, .code_file = 112, .code_lines = 136, .code_first_line = 68,
	  .code_bytecode = 192 },
	{ .minor = 13, .header = 44, .first_interpreter = 5, .next_interpreter = 8,
	  .first_thread = 9, .next_thread = 21, .thread_id = 24, .thread_frame = 23,
	  .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_entry = 33,
	  .code_name = 36, .code_file = 35, .code_lines = 38, .code_first_line = 39,
	  .code_bytecode = 43 },
	{ .minor = 14, .header = 50, .first_interpreter = 5, .next_interpreter = 8,
	  .first_thread = 9, .next_thread = 24, .thread_id = 27, .thread_frame = 26,
	  .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_entry = 36,
	  .code_name = 41, .code_file = 40, .code_lines = 43, .code_first_line = 44,
	  .code_bytecode = 48, .frame_copy = 38, .code_copies = 49 },
};
/* clang-format on */

static const void *variable(const struct elf_file *file, const char *name, size_t size)
{
	const Elf64_Sym *symbol = symbol_find(file, name);

	return symbol ? elf_at(file, symbol->st_value, size) : NULL;
}

/* As Py_Version has it, which came with 3.11. 0 for anything before 3.9. */
static uint32_t version_of(const struct elf_file *file)
{
	const void *stored = variable(file, "Py_Version", sizeof(uint32_t));
	uint32_t version = 0;

	if (stored)
		memcpy(&version, stored, sizeof(version));
	else if (symbol_function(file, "Py_NewRef"))
		version = 0x030a00f0;
	else if (symbol_function(file, "PyCMethod_New"))
		version = 0x030900f0;
	return version;
}

static bool look_up_offsets(const struct elf_file *file, struct python_layout *layout)
{
	const void *stored = variable(file, "_PyRuntime", TABLE_WORDS * sizeof(uint64_t));
	uint64_t table[TABLE_WORDS];

	if (!stored || memcmp(stored, TABLE_COOKIE, strlen(TABLE_COOKIE)) != 0)
		return false;
	memcpy(table, stored, sizeof(table));
	layout->header = table[layout->header];
	for (__u16 *offset = &layout->first_interpreter; offset <= &layout->code_copies; offset++)
		*offset = *offset ? table[*offset] : 0;
	/* A whole byte for whether it is interned. */
	if (table[TABLE_IS_FREE_THREADED] && layout->minor >= 14)
		layout->string_kind_shift = 8;
	return true;
}

static bool find_layout(struct planner *planner, uint32_t version, struct python_layout *layout)
{
	unsigned int minor = version >> 16 & 0xff;

	/*
	 * A build that traces references has a longer header, and nothing tells of it before 3.13.
	 */
	if (version >> 24 != 3 || minor < MINOR_FIRST || minor > MINOR_LAST ||
	    (version >> 4 & 0xf) < LEVEL_CANDIDATE ||
	    (minor < MINOR_WITH_TABLE && symbol_function(planner->file, "_Py_ForgetReference")))
		return false;
	*layout = layouts[minor - MINOR_FIRST];
	layout->runtime = plan_variable(planner, "_PyRuntime", NULL);
	layout->code_type = plan_variable(planner, "PyCode_Type", NULL);
	layout->string_kind_shift = 2;
	if (minor < MINOR_WITH_TABLE)
		layout->header = 16;
	else if (!look_up_offsets(planner->file, layout))
		return false;
	return layout->runtime && layout->code_type;
}

bool python_plan_layout(struct planner *planner)
{
	struct python_notes *notes = (void *)planner->plan->notes;
	uint64_t evaluate = symbol_function(planner->file, "PyEval_EvalCode");
	const Elf64_Phdr *code = evaluate ? elf_segment_at(planner->file, evaluate) : NULL;
	uint32_t version;

	if (!code)
		return false;
	version = version_of(planner->file);
	if (version)
		snprintf(planner->plan->product, sizeof(planner->plan->product), "CPython %u.%u",
			 version >> 24, version >> 16 & 0xff);
	else
		plan_product(planner, "CPython before 3.9", NULL);
	notes->code_address = code->p_vaddr;
	notes->code_offset = code->p_offset;
	if (!find_layout(planner, version, &notes->layout)) {
		notes->layout.minor = 0;
		plan_missing(planner, "Python frames and exceptions",
			     "only the releases of CPython 3.9 to 3.14 are understood");
	}
	return true;
}
