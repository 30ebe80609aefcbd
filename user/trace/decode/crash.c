// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/crash.h"

#include <signal.h>

#include "ending_records.h"
#include "inspect/symbols.h"

/* A push, a call or a new frame's first store is this close to the stack pointer. */
#define OVERFLOW_DISTANCE 4096

/* clang-format off */
#define CODE(signal, name) { signal, name, #name }
/* clang-format on */

/* With 0 for any signal. */
static const struct {
	int signal, code;
	const char *name;
} codes[] = {
	CODE(0, SI_USER),
	CODE(0, SI_QUEUE),
	CODE(0, SI_TKILL),
	CODE(0, SI_KERNEL),
	CODE(SIGSEGV, SEGV_MAPERR),
	CODE(SIGSEGV, SEGV_ACCERR),
	CODE(SIGSEGV, SEGV_BNDERR),
	CODE(SIGSEGV, SEGV_PKUERR),
	CODE(SIGBUS, BUS_ADRALN),
	CODE(SIGBUS, BUS_ADRERR),
	CODE(SIGBUS, BUS_OBJERR),
	CODE(SIGBUS, BUS_MCEERR_AR),
	CODE(SIGBUS, BUS_MCEERR_AO),
	CODE(SIGFPE, FPE_INTDIV),
	CODE(SIGFPE, FPE_INTOVF),
	CODE(SIGFPE, FPE_FLTDIV),
	CODE(SIGFPE, FPE_FLTOVF),
	CODE(SIGFPE, FPE_FLTUND),
	CODE(SIGFPE, FPE_FLTRES),
	CODE(SIGFPE, FPE_FLTINV),
	CODE(SIGFPE, FPE_FLTSUB),
	CODE(SIGILL, ILL_ILLOPC),
	CODE(SIGILL, ILL_ILLOPN),
	CODE(SIGILL, ILL_ILLADR),
	CODE(SIGILL, ILL_ILLTRP),
	CODE(SIGILL, ILL_PRVOPC),
	CODE(SIGILL, ILL_PRVREG),
	CODE(SIGILL, ILL_COPROC),
	CODE(SIGILL, ILL_BADSTK),
	CODE(SIGTRAP, TRAP_BRKPT),
	CODE(SIGTRAP, TRAP_TRACE),
	{ SIGSYS, 1, "SYS_SECCOMP" },
};

static void add_code(struct value *fields, const struct ending_record *record)
{
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		if ((!codes[i].signal || codes[i].signal == record->signal) &&
		    codes[i].code == record->code) {
			value_add_string(fields, "code", codes[i].name);
			return;
		}
	}
	value_add_format(fields, "code", "%d", record->code);
}

/* A program may also abort inside a catch block, where the exception is not the cause. */
static bool is_terminating(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->frames.count && stack->frames.items[i].is_internal;
	     i++)
		if (starts_with(stack->frames.items[i].symbol ?: "", "std::terminate"))
			return true;
	return false;
}

static int inspect_type_name(const struct inspect_input *input)
{
	const char *mangled = input->data;
	/* A star marks a type that is local to its file. */
	__auto_free char *symbol =
		xformat("_ZTS%.*s", (int)input->size - 1, mangled + (*mangled == '*'));
	__auto_free char *name = symbol_demangle(symbol);

	if (!starts_with(name, "typeinfo name for "))
		return -EINVAL;
	buf_puts(input->answer, name + strlen("typeinfo name for "));
	return 0;
}

static void add_message(const struct hit *hit, const struct stack *stack, struct value *fields)
{
	struct inspect_request request = { .function = inspect_type_name };
	const char *text = hit_text(hit);
	struct buf type = {};

	request.data = hit_blob(hit, BLOB_DATA, &request.size);
	if (!request.data && text && *text)
		value_add_format(fields, "message", "%.*s",
				 (int)strlen(text) - (text[strlen(text) - 1] == '\n'), text);
	if (request.data && is_terminating(stack) &&
	    !inspector_ask(hit_inspector(hit), &request, &type))
		value_add_format(fields, "message",
				 "terminate called after throwing an instance of '%.1000s'%s%s",
				 buf_string(&type), text ? ": " : "", text ?: "");
	buf_free(&type);
}

struct event *crash_event(const struct hit *hit, const struct stack *stack)
{
	const struct ending_record *record = (const void *)hit->record;
	bool has_address = record->code > 0 && record->code != SI_KERNEL;
	struct event *event = hit_event(hit, "process.crash");

	value_add_int(&event->fields, "signal", record->signal);
	add_code(&event->fields, record);
	if (has_address)
		value_add_address(&event->fields, "address", record->address);
	if (has_address && record->signal == SIGSEGV && record->address != record->ip &&
	    record->address + OVERFLOW_DISTANCE - record->sp < 2 * OVERFLOW_DISTANCE)
		value_add_bool(&event->fields, "stack_overflow", true);
	add_message(hit, stack, &event->fields);
	return event;
}
