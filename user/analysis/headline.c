// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/headline.h"

#include <signal.h>

#include "analysis/clues.h"
#include "event/meaning.h"
#include "event/wording.h"

#define MAX_MESSAGE 200
/* No program has memory on the first page. */
#define NULL_PAGE 4096
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

void headline_put_place(struct buf *out, const char *caller)
{
	if (!caller)
		return;
	buf_puts(out, " at ");
	wording_put_short_name(out, caller);
}

/* Compilers name a function f "f.cold", "f() [clone .isra.0]" or, in a module, "__m_MOD_f". */
static char *function_of(const struct value *frame)
{
	const char *symbol = value_string(frame, "symbol") ?: "";
	const char *mark = starts_with(symbol, "__") ? strstr(symbol, "_MOD_") : NULL;
	char *name = xstring(mark ? mark + strlen("_MOD_") : symbol);
	char *suffix = strstr(name, " [clone ");

	if (!suffix && !value_get(frame, "language") && !strpbrk(name, "<("))
		suffix = strchr(name, '.');
	if (suffix)
		*suffix = '\0';
	return name;
}

static void put_function_and_place(struct buf *out, const struct event *event)
{
	const struct value *frame = program_frame(event);
	const char *call = mpi_call_in_stack(event), *caller = event_text(event, "caller");
	/* Without a line, `caller` is the function's name already. */
	__auto_free char *own = value_int(frame, "line", 0) ? function_of(frame) : NULL;

	if (call || (own && caller && *own && *own != '<')) {
		buf_puts(out, " in ");
		wording_put_short_name(out, call ?: own);
	}
	headline_put_place(out, caller);
}

/* On one line, without the full stop. */
static void put_message(struct buf *out, const char *text)
{
	size_t length;

	if (!text || !*(text += strspn(text, " \t\n")))
		return;
	for (length = strlen(text); length && strchr(". \t\n", text[length - 1]);)
		length--;
	buf_puts(out, ": ");
	wording_put_start(out, text, length, MAX_MESSAGE);
}

/* MPICH has a line for each of its levels, "MPIDI_send(71)...: text", and the cause comes last. */
static const char *root_cause(const char *message, const char *class)
{
	const char *last = message;

	if (!message || (class && starts_with(message, class) && message[strlen(class)] == ':'))
		return message ? message + strlen(class) + 1 : NULL;
	if (!strstr(message, "error stack:"))
		return message;
	for (const char *at = message; (at = strchr(at, '\n')) && *++at;)
		if (*at != ' ' && strstr(at, ": "))
			last = strstr(at, ": ") + 1;
	return last;
}

static void put_failed_call(struct buf *out, const char *function, const char *class,
			    const char *caller)
{
	buf_printf(out, "failed in %s", function ?: "an MPI call");
	if (class)
		buf_printf(out, " with %s", class);
	headline_put_place(out, caller);
}

void headline_put_error(struct buf *out, const struct error_site *site)
{
	put_failed_call(out, site_function(site), site_class(site), site_caller(site));
	put_message(out, root_cause(site->row.note, site_class(site)));
}

static void put_fatal_error(struct buf *out, const struct event *error)
{
	const char *class = event_text(error, "class");

	put_failed_call(out, event_text(error, "function"), event_text(error, "cause") ?: class,
			event_text(error, "caller"));
	wording_put_fields(out, &error->fields, "{, on the file |file|}");
	put_message(out, root_cause(event_text(error, "message"), class));
	put_message(out, event_text(error, "detail"));
}

static const char *wording_of_code(int signal, const char *code)
{
	static const char *const wordings[][2] = {
		{ "SEGV_MAPERR", ": nothing is mapped{ at |address|}{ (|code|)}" },
		{ "SEGV_ACCERR", ": the memory{ at |address|} forbids that access{ (|code|)}" },
		{ "BUS_ADRALN", ": a misaligned access{ to |address|}{ (|code|)}" },
		{ "BUS_ADRERR",
		  ": the file that is mapped{ at |address|} is too short, unreadable or out of space{ (|code|)}" },
		{ "BUS_MCEERR_AR", ": a hardware error in the memory{ at |address|}{ (|code|)}" },
		{ "FPE_INTDIV", ": an integer division by zero, or one that overflows{ (|code|)}" },
		{ "FPE_FLTDIV", ": a floating-point division by zero{ (|code|)}" },
		{ "FPE_FLTOVF", ": a floating-point overflow{ (|code|)}" },
		{ "FPE_FLTUND", ": a floating-point underflow{ (|code|)}" },
		{ "FPE_FLTINV", ": a floating-point operation gave or met a NaN{ (|code|)}" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wordings); i++)
		if (!strcmp(code, wordings[i][0]))
			return wordings[i][1];
	if (starts_with(code, "ILL_ILLOP"))
		return ": a compiler's trap, or an instruction that this CPU lacks{ (|code|)}";
	if (signal == SIGSEGV && !strcmp(code, "SI_KERNEL"))
		return ": no address is given, as for a wild or misaligned pointer{ (|code|)}";
	return starts_with(code, "SI_") ? "" : "{: |code|}{ on address |address|}";
}

static void put_crash(struct buf *out, const struct event *crash)
{
	const char *message = event_text(crash, "message"), *code = event_text(crash, "code");
	int signal = (int)value_int(&crash->fields, "signal", 0);

	wording_put_fields(out, &crash->fields, "crashed{ with |signal|}");
	put_function_and_place(out, crash);
	if (value_bool(&crash->fields, "stack_overflow"))
		buf_puts(out, ": a stack overflow");
	else if (signal == SIGSEGV && value_get(&crash->fields, "address") &&
		 value_address(&crash->fields, "address") < NULL_PAGE &&
		 starts_with(code ?: "", "SEGV_"))
		wording_put_fields(out, &crash->fields, ": a null pointer{ (address |address|)}");
	else if (message) /* glibc puts the place and a whole signature before an assertion */
		put_message(out, strstr(message, "Assertion `") ?: message);
	else if (code)
		wording_put_fields(out, &crash->fields, wording_of_code(signal, code));
}

static void put_exit(struct buf *out, const struct event *exit)
{
	int64_t status = value_int(&exit->fields, "exit_code", 0);

	if (value_bool(&exit->fields, "oom")) {
		buf_puts(out, "ran out of memory");
		put_function_and_place(out, exit);
		buf_puts(out, ", and died of the kernel's OOM kill");
		return;
	}
	wording_put_fields(out, &exit->fields,
			   "{died of |signal|}{exited with status |exit_code|}");
	if (!value_get(&exit->fields, "caller") && status == STATUS_NOT_FOUND)
		buf_puts(out, " (a command or library was not found)");
	else if (!value_get(&exit->fields, "caller") && status == STATUS_NOT_EXECUTABLE)
		buf_puts(out, " (a command could not be executed)");
	put_function_and_place(out, exit);
	if (value_get(&exit->fields, "exit_code") && exit_reason_in_stack(exit))
		buf_printf(out, ": %s", exit_reason_in_stack(exit));
}

void headline_put_action(struct buf *out, const struct event *event)
{
	if (event_is(event, "mpi.error")) {
		put_fatal_error(out, event);
	} else if (event_is(event, "mpi.abort")) {
		wording_put_fields(out, &event->fields, "called MPI_Abort{ with code |exit_code|}");
		headline_put_place(out, event_text(event, "caller"));
	} else if (event_is(event, "process.crash")) {
		put_crash(out, event);
	} else if (event_is(event, "process.exit")) {
		put_exit(out, event);
	} else if (event_is(event, "python.exception")) {
		wording_put_fields(out, &event->fields, "raised an uncaught {|exception|}");
		put_function_and_place(out, event);
		put_message(out, event_text(event, "message"));
	} else if (event->about->headline) {
		wording_put_fields(out, &event->fields, event->about->headline);
	} else {
		buf_printf(out, "reported %s: ", event->type);
		wording_put_fields(out, &event->fields, event->about->wording);
	}
	while (out->size && out->data[out->size - 1] == '.' && !strstr(buf_string(out), "..."))
		out->size--;
}

void headline_put_signal(struct buf *out, int signal, const struct value *sender)
{
	const char *role = value_string(sender, "role") ?: "kernel";
	bool is_own = !strcmp(role, "self");

	wording_put_signal(out, signal);
	/* The kernel sends these two in the name of the process that writes. */
	if (is_own && signal == SIGPIPE)
		buf_puts(out, " for writing to a closed pipe or socket");
	else if (is_own && signal == SIGXFSZ)
		buf_puts(out, " for exceeding its limit on file size");
	else if (!strcmp(role, "kernel") && signal == SIGXCPU)
		buf_puts(out, " for exceeding its limit on CPU time");
	else if (is_own)
		buf_puts(out, " from its own process");
	else if (value_get(sender, "pid") || value_get(sender, "comm"))
		wording_put_fields(out, sender, " from{ |comm|}{ (pid |pid|)}");
	else if (signal == SIGINT || signal == SIGQUIT || signal == SIGHUP)
		buf_puts(out, " from a terminal");
	else
		buf_puts(out, " from the kernel");
}
