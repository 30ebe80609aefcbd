// SPDX-License-Identifier: BSD-2-Clause
#include "event/json.h"

#include "event/loss.h"

#define DECADE(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static void put_decimal(struct buf *out, uint64_t number, size_t width)
{
	static const char pairs[] = DECADE("0") DECADE("1") DECADE("2") DECADE("3") DECADE("4")
		DECADE("5") DECADE("6") DECADE("7") DECADE("8") DECADE("9");
	char *start = buf_room(out, width), *at = start + width;

	out->size += width;
	for (; at - start >= 2; number /= 100)
		memcpy(at -= 2, pairs + number % 100 * 2, 2);
	if (at > start)
		*start = (char)('0' + number);
}

static void put_uint(struct buf *out, uint64_t number)
{
	const size_t width_max = 20;
	size_t width = 1;

	for (uint64_t limit = 10; number >= limit && width < width_max; limit *= 10)
		width++;
	put_decimal(out, number, width);
}

static void put_hexadecimal(struct buf *out, uint64_t number)
{
	size_t width = howmany(64 - __builtin_clzll(number | 1), 4);
	char *start = buf_room(out, width);

	for (char *at = start + width; at > start; number >>= 4)
		*--at = "0123456789abcdef"[number & 0xf];
	out->size += width;
}

void json_put_time(struct buf *out, uint64_t real_ns)
{
	static __thread char date[sizeof("2000-01-01T00:00:00.")];
	static __thread time_t date_second = -1;
	time_t second = (time_t)(real_ns / NS_PER_S);
	struct tm parts;

	if (second != date_second) {
		strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &parts));
		date_second = second;
	}
	buf_put(out, date, sizeof(date) - 1);
	put_decimal(out, real_ns % NS_PER_S, 9);
	buf_putc(out, 'Z');
}

const char *json_keep_key(struct value *parent, const char *key)
{
	static __thread struct buf quoted;

	quoted.size = 0;
	buf_put_json_string(&quoted, key);
	return obstack_copy0(parent->arena, quoted.data + 1, quoted.size - 2);
}

static void put_key(struct buf *out, const char *key)
{
	size_t size = strlen(key);
	char *at = buf_room(out, size + strlen("\"\":"));

	out->size += size + strlen("\"\":");
	*at++ = '"';
	at = mempcpy(at, key, size);
	*at++ = '"';
	*at = ':';
}

static void put_members(struct buf *out, const struct value *parent)
{
	for (const struct value *member = parent->first; member; member = member->next) {
		if (member->key)
			put_key(out, member->key);
		json_put_value(out, member);
		if (member->next)
			buf_putc(out, ',');
	}
}

void json_put_value(struct buf *out, const struct value *value)
{
	bool negative = value->kind == VALUE_INT && (int64_t)value->number < 0;

	switch (value->kind) {
	case VALUE_STRING:
		buf_put_json_string(out, value->string);
		break;
	case VALUE_INT:
	case VALUE_UINT:
		if (negative)
			buf_putc(out, '-');
		put_uint(out, negative ? -value->number : value->number);
		break;
	case VALUE_ADDRESS:
		buf_puts(out, "\"0x");
		put_hexadecimal(out, value->number);
		buf_putc(out, '"');
		break;
	case VALUE_BOOL:
		buf_puts(out, value->number ? "true" : "false");
		break;
	case VALUE_OBJECT:
	case VALUE_ARRAY:
		buf_putc(out, value->kind == VALUE_OBJECT ? '{' : '[');
		put_members(out, value);
		buf_putc(out, value->kind == VALUE_OBJECT ? '}' : ']');
		break;
	}
}

static inline void put_known(struct buf *out, const char *prefix, const char *text)
{
	if (text) {
		buf_puts(out, prefix);
		buf_put_json_string(out, text);
	}
}

void json_put_event(struct buf *out, const struct event *event)
{
	put_known(out, "{\"type\":", event->type);
	buf_puts(out, ",\"time\":\"");
	json_put_time(out, event->real_ns);
	buf_puts(out, "\",\"mono_ns\":");
	put_uint(out, event->mono_ns);
	put_known(out, ",\"host\":", event->host);
	if (event->pid) {
		buf_puts(out, ",\"pid\":");
		put_uint(out, event->pid);
		buf_puts(out, ",\"tid\":");
		put_uint(out, event->tid);
	}
	put_known(out, ",\"comm\":", event->comm);
	if (event->rank != RANK_UNKNOWN) {
		buf_puts(out, ",\"rank\":");
		put_uint(out, event->rank);
	}
	put_known(out, ",\"job\":", event->job);
	put_known(out, ",\"scheduler_job\":", event->scheduler_job);
	put_known(out, ",\"container\":", event->container);
	if (event->fields.first)
		buf_putc(out, ',');
	put_members(out, &event->fields);
	buf_puts(out, "}\n");
}

void json_put_loss(struct buf *out, const struct event *next, const char *where, uint64_t count)
{
	struct event *event = event_new_loss(where, count);

	event->host = next->host;
	event->mono_ns = next->mono_ns;
	event->real_ns = next->real_ns;
	json_put_event(out, event);
	event_free(event);
}
