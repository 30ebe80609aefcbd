// SPDX-License-Identifier: BSD-2-Clause
/* Python: turns an uncaught exception into an event, worded as Python's own traceback has it. */
#include "runtime/python/python.h"

#include "event/type.h"
#include "inspect/python_frames.h"

#define DIGIT_BITS 30

static bool plan(struct planner *planner)
{
	if (!python_plan_layout(planner))
		return false;
	if (((const struct python_notes *)planner->plan->notes)->layout.minor)
		python_plan_hooks(planner);
	return true;
}

/* Returns false for what is no int, or one of more than two digits. */
static bool integer_of(const struct python_exception_record *record,
		       const struct python_value *value, int64_t *number)
{
	/* From 3.12, the count of digits has the sign in its lowest bits. */
	int64_t tag = (int64_t)value->words[0];
	bool is_negative = record->minor < 12 ? tag < 0 : (tag & 3) == 2;
	uint64_t digits = record->minor < 12 ? (is_negative ? -value->words[0] : value->words[0]) :
					       value->words[0] >> 3;

	*number = (digits > 0 ? (uint32_t)value->words[1] : 0) |
		  (digits > 1 ? (int64_t)(value->words[1] >> 32) << DIGIT_BITS : 0);
	*number = is_negative ? -*number : *number;
	return !strcmp(value->type, "int") && digits <= 2;
}

/* The shortest digits that give the same number again. */
static void put_float(struct buf *text, uint64_t bits)
{
	char digits[32];
	double number;

	memcpy(&number, &bits, sizeof(number));
	for (int precision = 15; precision <= 17; precision++) {
		snprintf(digits, sizeof(digits), "%.*g", precision, number);
		if (strtod(digits, NULL) == number)
			break;
	}
	buf_printf(text, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

/* As str() has it, or with @is_quoted much as repr() does. */
static void put_value(struct buf *text, const struct hit *hit, size_t index, bool is_quoted)
{
	const struct python_exception_record *record = (const void *)hit->record;
	const struct python_value *value = &record->values[index];
	size_t start = index * PYTHON_TEXT_MAX, size;
	const char *texts = hit_blob(hit, BLOB_DATA, &size);
	int64_t number;

	if (value->width) {
		buf_puts(text, is_quoted ? "'" : "");
		if (start < size)
			python_put_string(text, texts + start, MIN(value->size, size - start),
					  value->width);
		buf_puts(text, is_quoted ? "'" : "");
	} else if (integer_of(record, value, &number)) {
		buf_printf(text, "%jd", (intmax_t)number);
	} else if (!strcmp(value->type, "float")) {
		put_float(text, value->words[0]);
	} else if (!strcmp(value->type, "NoneType")) {
		buf_puts(text, "None");
	} else {
		buf_printf(text, "<%s>", value->type);
	}
}

static void put_os_error(struct buf *text, const struct hit *hit)
{
	const struct python_exception_record *record = (const void *)hit->record;

	buf_puts(text, "[Errno ");
	put_value(text, hit, 0, false);
	buf_puts(text, "] ");
	put_value(text, hit, 1, false);
	for (size_t i = PYTHON_ARGUMENTS_MAX; i < PYTHON_VALUES && *record->values[i].type; i++) {
		buf_puts(text, i == PYTHON_ARGUMENTS_MAX ? ": " : " -> ");
		put_value(text, hit, i, true);
	}
}

/* A binding's exception holds only a code, whose text the runtime has just recorded. */
static const char *explain(const struct hit *hit, const char *type)
{
	const struct python_exception_record *record = (const void *)hit->record;
	const char *text = NULL;
	int64_t code;

	if (record->argument_count != 1 || !integer_of(record, record->values, &code))
		return NULL;
	for (int i = 0; runtimes[i] && !text; i++)
		if (runtimes[i]->explain_exception && hit->process->states[i])
			text = runtimes[i]->explain_exception(hit->process->states[i], type, code);
	return text;
}

/* No code of the program can be run, so a class's own __str__() has no say. */
static void put_message(struct buf *text, const struct hit *hit, const char *type)
{
	const struct python_exception_record *record = (const void *)hit->record;
	const char *explained = explain(hit, type);
	size_t count = record->argument_count;

	if (explained) {
		buf_puts(text, explained);
	} else if (count == 1) {
		put_value(text, hit, 0, !strcmp(type, "KeyError"));
	} else if (count == 2 && record->is_os_error) {
		put_os_error(text, hit);
	} else if (count) {
		for (size_t i = 0; i < MIN(count, PYTHON_ARGUMENTS_MAX); i++) {
			buf_puts(text, i ? ", " : "(");
			put_value(text, hit, i, true);
		}
		buf_puts(text, count > PYTHON_ARGUMENTS_MAX ? ", ...)" : ")");
	}
}

/* Allocated. */
static char *type_name(const struct python_exception_record *record)
{
	const char *module = record->module;

	if (!*module || strchr(record->type, '.') || !strcmp(module, "__main__") ||
	    !strcmp(module, "builtins"))
		return xstring(record->type);
	return xformat("%s.%s", module, record->type);
}

static void decode(const struct hit *hit)
{
	__auto_free char *type = type_name((const void *)hit->record);
	bool ends_only_thread = hit->record->op == PYTHON_OP_THREAD_HOOK;
	struct buf message = {};
	struct event *event;

	/* That is how a thread leaves on purpose. */
	if (ends_only_thread && !strcmp(type, "SystemExit"))
		return;
	event = hit_event(hit, "python.exception");
	put_message(&message, hit, type);
	value_add_string(&event->fields, "exception", type);
	value_add_string(&event->fields, "message", message.size ? buf_string(&message) : NULL);
	if (ends_only_thread)
		value_add_bool(&event->fields, "in_thread", true);
	frames_add_stack(event, frames_unwind(hit));
	emit(event);
	buf_free(&message);
}

const struct runtime python_runtime = {
	.name = "python",
	.is_interpreter = true,
	.entry_program = "python_entry",
	/* python.exception is among the core's. */
	.event_types = (const struct event_type[]){ {} },
	.plan = plan,
	.decode = decode,
};
