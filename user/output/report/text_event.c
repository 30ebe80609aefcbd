// SPDX-License-Identifier: BSD-2-Clause
/* One event of the text report: who, what, its message and its stack. */
#include "event/type.h"
#include "event/wording.h"
#include "output/report/page.h"

#define FRAMES 10
/* MPICH's messages have a line for each level of the library, and the cause comes last. */
#define FIRST_LINES 2
#define LAST_LINES 4
#define MESSAGE_WIDTH 300

/* "rank 2 on node7 (pid 4242)", to be freed. */
static char *who(const struct value *event)
{
	if (!value_get(event, "rank"))
		return xformat("pid %llu on %s", number_of(event, "pid"),
			       name_of(event, "host").text);
	return xformat("rank %llu on %s (pid %llu)", number_of(event, "rank"),
		       name_of(event, "host").text, number_of(event, "pid"));
}

static void put_exit(struct buf *out, const struct value *event)
{
	int signal = (int)number_of(event, "signal");

	if (signal)
		buf_printf(out, "died of signal %d", signal);
	if (sigabbrev_np(signal))
		buf_printf(out, " (SIG%s)", sigabbrev_np(signal));
	wording_put_fields(out, event, "{exited with status |exit_code|}");
	if (!signal && !number_of(event, "exit_code"))
		buf_puts(out, ", without MPI_Finalize");
	wording_put_fields(out, event, "{, out of memory|oom|}");
}

/* To be freed. */
static char *what(const struct value *event)
{
	static const char *const wordings[][2] = {
		{ "mpi.error",
		  "{|function| }failed{ with |class|}{ (|cause|)}{ on |communicator|}{ for |file|}" },
		{ "mpi.abort",
		  "called MPI_Abort with exit code {|exit_code|}{ on |communicator|}" },
		{ "process.crash", "crashed with {|signal|}{ (|code|)}{ on address |address|}" },
		{ "python.exception", "raised {|exception|}" },
		{ "process.exit", NULL },
	};
	const char *type = value_string(event, "type") ?: "";
	struct buf text = {};

	for (size_t i = 0; i < ARRAY_SIZE(wordings); i++) {
		if (strcmp(type, wordings[i][0]) != 0)
			continue;
		if (wordings[i][1])
			wording_put_fields(&text, event, wordings[i][1]);
		else
			put_exit(&text, event);
		wording_put_fields(&text, event, "{ at |caller|}");
		return buf_string(&text);
	}
	buf_printf(&text, "%s: ", type);
	wording_put_fields(&text, event, event_type_find(type)->wording ?: "");
	return buf_string(&text);
}

static void put_message(struct page *page, const char *message)
{
	size_t lines = 0;

	for (const char *at = message; at && *at; at++)
		lines += *at == '\n' || !at[1];
	for (size_t line = 0; line < lines; line++) {
		int length = (int)strcspn(message, "\n");
		bool cut = length > MESSAGE_WIDTH && !page->all;

		if (page->all || line < FIRST_LINES || lines - line <= LAST_LINES ||
		    lines == FIRST_LINES + LAST_LINES + 1)
			page_line(page, "    %.*s%s", cut ? MESSAGE_WIDTH : length, message,
				  cut ? "..." : "");
		else if (line == FIRST_LINES)
			page_line(page, "    ... %zu more lines (see --all)",
				  lines - FIRST_LINES - LAST_LINES);
		message += length + (message[length] != '\0');
	}
}

void page_put_frame(const struct page *page, struct buf *out, const struct value *frame)
{
	(page->all ? wording_put_frame : wording_put_short_frame)(out, frame);
}

static void put_stack(struct page *page, const struct value *event)
{
	const struct value *stack = value_get(event, "stack");
	struct buf text = {};
	size_t count = 0;

	value_for_each(frame, stack) {
		if (!page->all && !wording_tells_something(stack, frame))
			continue;
		if (count++ == FRAMES && !page->all) {
			page_line(page, "      ... (see --all)");
			break;
		}
		text.size = 0;
		page_put_frame(page, &text, frame);
		page_line(page, "      %s", buf_string(&text));
		if (!page->all && !strcmp(value_string(frame, "symbol") ?: "", "main"))
			break;
		if (!frame->next && value_bool(event, "stack_truncated"))
			page_line(page, "      ... (the stack was cut short)");
	}
	buf_free(&text);
}

void page_put_event(struct page *page, const char *title, const struct value *event)
{
	__auto_free char *subject = who(event), *action = what(event);

	page_line(page, "  %s: %s at %s", title, subject, name_of(event, "time").text);
	page_line(page, "    %s", action);
	put_message(page, value_string(event, "message"));
	if (!strstr(action, value_string(event, "detail") ?: ""))
		put_message(page, value_string(event, "detail"));
	put_stack(page, event);
}

void page_put_event_briefly(struct page *page, const char *title, const struct value *event)
{
	__auto_free char *subject = who(event), *action = what(event);

	page_line(page, "  %s: %s at %s: %s", title, subject, name_of(event, "time").text, action);
}
