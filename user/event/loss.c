// SPDX-License-Identifier: BSD-2-Clause
#include "event/loss.h"

#include "base/text.h"

static void (*post_event)(struct event *event, void *context);
static void *post_context;

struct event *event_new_loss(const char *where, uint64_t count)
{
	struct event *event = event_new("lost");

	value_add_uint(&event->fields, "count", count);
	value_add_string(&event->fields, "where", where);
	return event;
}

void loss_admit(const char *where, pid_t pid, const char *format, ...)
{
	struct buf text = {};
	struct event *event;
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	if (post_event) {
		event = event_new_loss(where, 1);
		event->mono_ns = now_ns();
		if (pid)
			value_add_int(&event->fields, "process", pid);
		value_add_string(&event->fields, "message", buf_string(&text));
		post_event(event, post_context);
	} else {
		log_warning("%s", buf_string(&text));
	}
	buf_free(&text);
}

void loss_redirect(void (*post)(struct event *event, void *context), void *context)
{
	post_event = post;
	post_context = context;
}
