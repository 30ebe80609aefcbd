// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/emit.h"

#include <sys/utsname.h>

#include "event/loss.h"
#include "event/meaning.h"

struct total {
	const char *type;
	uint64_t count;
};

static VEC(struct output *) outputs;
static VEC(struct total) totals;
static uint64_t lost, started_at, wall_clock_offset;
static struct utsname node;

/* Reading two clocks takes time, so only a real step is followed, and times stay in order. */
static void follow_wall_clock(void)
{
	uint64_t before = now_ns(), wall = clock_ns(CLOCK_REALTIME), after = now_ns();

	if (!wall_clock_offset || wall_clock_offset + NS_PER_MS < wall - after ||
	    wall_clock_offset > wall - before + NS_PER_MS)
		wall_clock_offset = wall - after;
}

void emit_to(struct output *output)
{
	*vec_add(&outputs) = output;
	uname(&node);
	follow_wall_clock();
}

static struct total *total_of(const char *type)
{
	vec_for_each(total, &totals)
		if (total->type == type || !strcmp(total->type, type))
			return total;
	return memcpy(vec_add(&totals), &(struct total){ type, 0 }, sizeof(struct total));
}

void emit(struct event *event)
{
	event->mono_ns = event->mono_ns ?: now_ns();
	started_at = started_at ?: event->mono_ns;
	event->real_ns = event->mono_ns + wall_clock_offset;
	event->host = node.nodename;
	total_of(event->type)->count += event_weight(event);
	if (event_is(event, "lost"))
		lost += event_amount(event, "count");
	vec_for_each(output, &outputs)
		(*output)->write(*output, event);
	event_free(event);
}

uint64_t emit_not_before_start(uint64_t time)
{
	return MAX(time, started_at);
}

void emit_lost(const char *where, uint64_t count)
{
	if (count)
		emit(event_new_loss(where, count));
}

static void flush(bool is_last)
{
	follow_wall_clock();
	vec_for_each(output, &outputs) {
		if ((*output)->flush)
			(*output)->flush(*output);
		if ((*output)->take_lost)
			emit_lost("disk", (*output)->take_lost(*output, is_last));
	}
}

void emit_flush(void)
{
	flush(false);
}

void emit_end(uint64_t processes)
{
	struct event *event = event_new("end");
	struct value *counts = value_add_object(&event->fields, "totals");

	flush(true);
	vec_for_each(total, &totals)
		value_add_uint(counts, total->type, total->count);
	value_add_uint(&event->fields, "lost", lost);
	value_add_uint(&event->fields, "processes", processes);
	emit(event);
}

int emit_close(void)
{
	int err = 0;

	vec_for_each(output, &outputs)
		err = (*output)->close(*output) ?: err;
	free(outputs.items);
	free(totals.items);
	outputs = (typeof(outputs)){};
	totals = (typeof(totals)){};
	return err;
}
