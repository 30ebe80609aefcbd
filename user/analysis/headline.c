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

static void put_function_and_place(struct buf *out, const struct event *event)
{
	const struct value *frame = program_frame(event);
	const char *call = mpi_call_in_stack(event), *caller = event_text(event, "caller");
	/* Without a line, `caller` is the function's name already. */
	const char *own = value_int(frame, "line", 0) ? value_string(frame, "symbol") : NULL;

	if (call || (own && caller && *own != '<')) {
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

static void put_crash(struct buf *out, const struct event *crash)
{
	const char *message = event_text(crash, "message");
	bool is_access = value_int(&crash->fields, "signal", 0) == SIGSEGV;

	wording_put_fields(out, &crash->fields, "crashed{ with |signal|}");
	put_function_and_place(out, crash);
	if (value_bool(&crash->fields, "stack_overflow"))
		buf_puts(out, ": a stack overflow");
	else if (is_access && value_get(&crash->fields, "address") &&
		 value_address(&crash->fields, "address") < NULL_PAGE &&
		 starts_with(event_text(crash, "code") ?: "", "SEGV_"))
		wording_put_fields(out, &crash->fields, ": a null pointer{ (address |address|)}");
	else if (message) /* glibc puts the place and a whole signature before an assertion */
		put_message(out, strstr(message, "Assertion `") ?: message);
	else if (!starts_with(event_text(crash, "code") ?: "SI_", "SI_"))
		wording_put_fields(out, &crash->fields, "{: |code|}{ on address |address|}");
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
	wording_put_signal(out, signal);
	if (!strcmp(value_string(sender, "role") ?: "", "self"))
		buf_puts(out, " from its own process");
	else if (value_get(sender, "pid") || value_get(sender, "comm"))
		wording_put_fields(out, sender, " from{ |comm|}{ (pid |pid|)}");
	else if (signal == SIGINT || signal == SIGQUIT || signal == SIGHUP)
		buf_puts(out, " from a terminal");
	else
		buf_puts(out, " from the kernel");
}
