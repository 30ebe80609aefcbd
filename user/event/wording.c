// SPDX-License-Identifier: BSD-2-Clause
#include "event/wording.h"

#include <fnmatch.h>

#include "event/json.h"
#include "event/type.h"

#define TEXT_SHOWN 400

void wording_put_start(struct buf *out, const char *text, size_t length, size_t limit)
{
	size_t shown = MIN(length, limit);

	while (shown && shown < length && (text[shown] & 0xc0) == 0x80)
		shown--;
	for (size_t i = 0; i < shown; i++)
		buf_putc(out, text[i] == '\n' ? ' ' : text[i]);
	buf_puts(out, shown < length ? "..." : "");
}

static void put_text(struct buf *out, const char *text)
{
	wording_put_start(out, text, strlen(text), TEXT_SHOWN);
}

/* The length of what only looks like a bracket to be left out, such as "operator<<", or 0. */
static size_t span_of_literal(const char *at)
{
	if (starts_with(at, "(anonymous namespace)"))
		return strlen("(anonymous namespace)");
	if (starts_with(at, "operator()"))
		return strlen("operator()");
	return starts_with(at, "operator") ?
		       strlen("operator") + strspn(at + strlen("operator"), "<>-=") :
		       0;
}

void wording_put_short_name(struct buf *out, const char *name)
{
	struct buf kept = {};
	size_t depth = 0, literal;

	/* Python's "<module>", and a file's name, are not C++. */
	if (*name == '<' || !fnmatch("*[!:]:[0-9]*", name, 0) || !strpbrk(name, "<(")) {
		put_text(out, name);
		return;
	}
	for (const char *at = name; *at; at += literal ?: 1) {
		literal = span_of_literal(at);
		depth += !literal && (*at == '<' || *at == '(');
		if (!depth)
			buf_put(&kept, at, literal ?: 1);
		depth -= !literal && depth && (*at == '>' || *at == ')');
	}
	put_text(out, buf_string(&kept));
	buf_free(&kept);
}

static void put_frame(struct buf *out, const struct value *frame,
		      void (*put_name)(struct buf *out, const char *name))
{
	const char *symbol = value_string(frame, "symbol"), *file = value_string(frame, "file");
	const char *module = value_string(frame, "module");
	uintmax_t offset = value_int(frame, "offset", 0);

	if (symbol)
		put_name(out, symbol);
	else if (module)
		buf_printf(out, offset ? "%s+%#jx" : "%s", basename(module), offset);
	else
		buf_printf(out, "0x%jx", (uintmax_t)value_address(frame, "address"));
	if (file && value_int(frame, "line", 0))
		buf_printf(out, " (%s:%jd)", basename(file), (intmax_t)value_int(frame, "line", 0));
	else if (symbol && module)
		buf_printf(out, " (%s)", basename(module));
}

void wording_put_frame(struct buf *out, const struct value *frame)
{
	put_frame(out, frame, put_text);
}

void wording_put_short_frame(struct buf *out, const struct value *frame)
{
	put_frame(out, frame, wording_put_short_name);
}

static bool is_in_same_module(const struct value *frame, const struct value *other)
{
	return !strcmp(value_string(frame, "module") ?: "", value_string(other, "module") ?: "");
}

bool wording_tells_something(const struct value *stack, const struct value *frame)
{
	const char *symbol = value_string(frame, "symbol");
	const struct value *inner = value_first(stack);

	if (!value_bool(frame, "internal") || frame == inner)
		return true;
	if (!symbol || starts_with(symbol + (*symbol == 'P'), "MPI_"))
		return symbol;
	while (inner != frame && value_bool(inner, "internal") && is_in_same_module(inner, frame))
		inner = inner->next;
	return inner == frame && !is_in_same_module(frame, frame->next);
}

void wording_put_signal(struct buf *out, int signal)
{
	if (sigabbrev_np(signal))
		buf_printf(out, "SIG%s", sigabbrev_np(signal));
	else
		buf_printf(out, "signal %d", signal);
}

static bool has_key(const struct value *value, const char *pattern)
{
	return value->key && !fnmatch(pattern, value->key, 0);
}

static void put_time_span(struct buf *out, uint64_t ns)
{
	const uint64_t minute = 60 * NS_PER_S;

	if (ns < 2 * minute)
		buf_put_duration(out, ns);
	else
		buf_printf(out, "%ju min", (uintmax_t)(ns / minute));
}

static void put_value(struct buf *out, const struct value *value)
{
	bool is_number = value->kind == VALUE_INT || value->kind == VALUE_UINT;

	if (value->kind == VALUE_STRING && (has_key(value, "caller") || has_key(value, "name"))) {
		wording_put_short_name(out, value->string);
	} else if (value->kind == VALUE_STRING) {
		put_text(out, value->string);
	} else if (value->kind == VALUE_ADDRESS) {
		buf_printf(out, "0x%jx", (uintmax_t)value->number);
	} else if (value->kind == VALUE_OBJECT && value_get(value, "address") &&
		   !value_get(value, "name")) {
		wording_put_frame(out, value);
	} else if (value->kind == VALUE_OBJECT && value_string(value, "name")) {
		wording_put_short_name(out, value_string(value, "name"));
	} else if (is_number && has_key(value, "*_ns")) {
		put_time_span(out, value->number);
	} else if (is_number && has_key(value, "signal")) {
		wording_put_signal(out, (int)value->number);
	} else if (value->kind == VALUE_ARRAY) {
		value_for_each(member, value) {
			put_value(out, member);
			buf_puts(out, member->next ? ", " : "");
		}
	} else {
		json_put_value(out, value);
	}
}

static bool is_worth_saying(const struct value *fields, const struct value *value, const char *rest)
{
	if (!value || value->kind == VALUE_BOOL)
		return value && value->number;
	/* Open MPI's messages start with it. */
	if (!strcmp(value->key, "class") && value->kind == VALUE_STRING &&
	    strstr(rest, "|message|"))
		return !starts_with(value_string(fields, "message") ?: "", value->string);
	if (!strcmp(value->key, "count"))
		return value->number > 1;
	return value->kind != VALUE_ARRAY || value->first;
}

static void put_formatted(struct buf *out, const struct value *fields, const char *format)
{
	for (const char *open; (open = strchr(format, '{'));) {
		const char *key = strchr(open, '|') + 1, *after = strchr(key, '|') + 1;
		const char *close = strchr(after, '}');
		__auto_free char *name = xformat("%.*s", (int)(after - 1 - key), key);
		const struct value *value = value_get(fields, name);

		buf_put(out, format, open - format);
		format = close + 1;
		if (!is_worth_saying(fields, value, format))
			continue;
		buf_put(out, open + 1, key - 2 - open);
		if (value->kind != VALUE_BOOL)
			put_value(out, value);
		buf_put(out, after, close - after);
	}
	buf_puts(out, format);
}

void wording_put_fields(struct buf *out, const struct value *fields, const char *wording)
{
	if (wording) {
		put_formatted(out, fields, wording);
		return;
	}
	value_for_each(field, fields) {
		if (!strcmp(field->key, "stack"))
			continue;
		buf_printf(out, "%s=", field->key);
		put_value(out, field);
		buf_puts(out, field->next ? " " : "");
	}
}

char *wording_label(const struct event *event)
{
	struct buf label = {};

	put_formatted(&label, &event->fields, event->about->label ?: "");
	return label.size ? buf_string(&label) : NULL;
}
