// SPDX-License-Identifier: BSD-2-Clause
#include "output/event_line.h"

#include "event/meaning.h"
#include "event/wording.h"

#define FRAMES_SHOWN 6

#define RED "\033[1;31m"
#define DIM "\033[2m"
#define PLAIN "\033[0m"

static void put_line(struct buf *out, struct buf *line, const char *colour)
{
	buf_puts(out, colour ?: "");
	buf_put_printable(out, buf_string(line));
	buf_puts(out, colour ? PLAIN "\n" : "\n");
	line->size = 0;
}

void event_line_put(struct buf *out, const struct event *event, bool colour)
{
	time_t second = (time_t)(event->real_ns / NS_PER_S);
	bool is_failure = event_has_failed(event);
	const struct value *stack = is_failure ? value_get(&event->fields, "stack") : NULL;
	struct buf line = {};
	struct tm clock;
	int shown = 0;

	localtime_r(&second, &clock);
	buf_printf(&line, "%02d:%02d:%02d.%03d ", clock.tm_hour, clock.tm_min, clock.tm_sec,
		   (int)(event->real_ns % NS_PER_S / NS_PER_MS));
	if (event->pid)
		buf_printf(&line, "%s[%d] ", event->comm ?: "", event->pid);
	if (event->rank != RANK_UNKNOWN)
		buf_printf(&line, "rank %d ", event->rank);
	buf_printf(&line, "%s: ", event->type);
	wording_put_fields(&line, &event->fields, event->about->wording);
	put_line(out, &line,
		 !colour		  ? NULL :
		 is_failure		  ? RED :
		 strchr(event->type, '.') ? NULL :
					    DIM);

	value_for_each(frame, stack) {
		if (!wording_tells_something(stack, frame))
			continue;
		buf_puts(&line, "    ");
		wording_put_short_frame(&line, frame);
		put_line(out, &line, colour ? DIM : NULL);
		if (++shown == FRAMES_SHOWN || !strcmp(value_string(frame, "symbol") ?: "", "main"))
			break;
	}
	buf_free(&line);
}
