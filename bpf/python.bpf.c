// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Python: an exception that nothing has caught. */
#include "probe.h"
#include "python.h"

/* These count from the end of an object's header, and hold from 3.9 to 3.14. */
#define TYPE_NAME 8
#define TYPE_BASE 240
#define TYPE_DICT 248
#define DICT_KEYS 16
#define EXCEPTION_ARGUMENTS 8
/* 3.11 put an exception's notes before these. */
#define EXCEPTION_TRACEBACK(layout) ((layout)->minor < 11 ? 16 : 24)
#define OS_ERROR_FILES(layout) ((layout)->minor < 11 ? 64 : 72)
/* 3.14 put a tuple's hash before them. */
#define TUPLE_ITEMS(layout) ((layout)->minor < 14 ? 8 : 16)

#define IS_EXCEPTION (1 << 30)
#define BASES_MAX 8
#define CLASS_ENTRIES_MAX 8

/* Eight characters as a little-endian word. */
#define TEXT_OS_ERROR 0x00726f727245534fULL
#define TEXT_MODULE 0x656c75646f6d5f5fULL /* "__module" */

static __always_inline __u64 field(const struct python_layout *layout, __u64 object, __s64 offset)
{
	return python_peek(NULL, object + layout->header + offset);
}

static __always_inline __u64 tuple_item(const struct python_layout *layout, __u64 tuple,
					__u64 index)
{
	return field(layout, tuple, TUPLE_ITEMS(layout) + (__s64)(index * sizeof(tuple)));
}

/* The characters of a string in ASCII or Latin-1, or else 0. */
__noinline int find_narrow_string(__u64 object)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	__u8 width = 0;
	__u32 size;

	if (!thread || !layout || !(python_flags(layout, NULL, object) & PYTHON_IS_STRING))
		return false;
	thread->cursor.found = python_string(layout, NULL, object, &size, &width);
	return width == 1;
}

/* A class that Python code defines has a bare name, and __module__ among its first attributes. */
static __always_inline void read_module(struct thread *thread, const struct python_layout *layout,
					struct python_exception_record *record, __u64 type)
{
	__u64 keys = field(layout, field(layout, type, TYPE_DICT), DICT_KEYS);
	__u64 sizes = python_peek(NULL, keys + 8), key, step = 24;

	/* The entries follow a header and an index. Each has a hash, unless 3.11 can spare it. */
	if (layout->minor < 11) {
		key = keys + 40 + (sizes > 128 ? 2 * sizes : sizes) + 8;
	} else {
		step = (__u8)(sizes >> 16) ? 16 : 24;
		key = keys + 32 + (1ULL << (sizes >> 8 & 63)) + step - 16;
	}
	for (int i = 0; i < CLASS_ENTRIES_MAX; i++, key += step) {
		if (!find_narrow_string(python_peek(NULL, key)) ||
		    python_peek(NULL, thread->cursor.found) != TEXT_MODULE)
			continue;
		if (find_narrow_string(python_peek(NULL, key + 8)))
			read_text(record->module, sizeof(record->module), thread->cursor.found);
		break;
	}
}

static __always_inline bool is_os_error(const struct python_layout *layout, __u64 type)
{
	for (int i = 0; i < BASES_MAX && type; i++) {
		if (read_value(__u64, field(layout, type, TYPE_NAME)) == TEXT_OS_ERROR)
			return true;
		type = field(layout, type, TYPE_BASE);
	}
	return false;
}

__noinline int take_python_value(__u64 index, __u64 object)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	struct python_value *value;
	__u64 text;

	if (!thread || !layout || !object || !in_bounds(index, PYTHON_VALUES))
		return 0;
	value = &((struct python_exception_record *)thread->scratch)->values[index];
	read_text(value->type, sizeof(value->type),
		  field(layout, python_type(layout, NULL, object), TYPE_NAME));
	value->words[0] = field(layout, object, 0);
	value->words[1] = field(layout, object, sizeof(object));
	if (!(python_flags(layout, NULL, object) & PYTHON_IS_STRING))
		return 0;
	text = python_string(layout, NULL, object, &value->size, &value->width);
	send_memory(BLOB_DATA, text - index * PYTHON_TEXT_MAX, index * PYTHON_TEXT_MAX,
		    value->size);
	return 0;
}

__noinline int send_python_exception(__u64 exception)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	struct python_exception_record *record;
	__u64 type, arguments;

	if (!thread || !layout)
		return 0;
	type = python_type(layout, NULL, exception);
	arguments = field(layout, exception, EXCEPTION_ARGUMENTS);
	record = new_record(thread, struct python_exception_record, RECORD_RUNTIME);
	record->minor = layout->minor;
	record->argument_count = field(layout, arguments, 0);
	record->is_os_error = is_os_error(layout, type);
	read_text(record->type, sizeof(record->type), field(layout, type, TYPE_NAME));
	read_module(thread, layout, record, type);
	for (__u32 i = 0; i < PYTHON_ARGUMENTS_MAX && i < record->argument_count; i++)
		take_python_value(i, tuple_item(layout, arguments, i));
	for (int i = 0; i < PYTHON_VALUES - PYTHON_ARGUMENTS_MAX && record->is_os_error; i++)
		take_python_value(PYTHON_ARGUMENTS_MAX + i,
				  field(layout, exception, OS_ERROR_FILES(layout) + i * 8));
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
	return 0;
}

PROBE(python_entry)
{
	struct thread *thread = begin_entry(regs, current_site(regs));
	const struct python_layout *layout = find_layout(thread);
	__u64 exception;

	if (!thread || !layout)
		return 0;
	if (thread->head.op == PYTHON_OP_AUDIT)
		exception = REG_SIXTH_ARGUMENT(regs);
	else if (thread->head.op == PYTHON_OP_HOOK)
		exception = peek(thread->args[1] + sizeof(exception));
	else
		exception = tuple_item(layout, thread->args[1], 1);
	if (!(python_flags(layout, NULL, exception) & IS_EXCEPTION))
		return 0;
	/* The frames that it was raised in have returned, so only its traceback has them. */
	if (stack_wanted(true)) {
		save_registers(thread, regs, 0);
		send_c_stack();
		send_python_traceback(field(layout, exception, EXCEPTION_TRACEBACK(layout)));
	}
	return send_python_exception(exception);
}
