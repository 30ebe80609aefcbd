// SPDX-License-Identifier: BSD-2-Clause
#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#define LAST_CHARACTER 0x10ffff

static locale_t utf8_locale;

void buf_grow(struct buf *buf, size_t extra)
{
	buf->max = MAX(buf->max * 2, buf->size + extra + 64);
	buf->data = xresize(buf->data, buf->max, 1);
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){};
}

int buf_read_file(struct buf *buf, int folder, const char *path)
{
	__auto_close int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	ssize_t size = -1;

	while (fd >= 0 && (size = read(fd, buf_room(buf, 4 * KIB), 4 * KIB)) > 0)
		buf->size += size;
	return size < 0 ? -errno : 0;
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	va_list again;
	int size;

	va_copy(again, args);
	size = vsnprintf(NULL, 0, format, args);
	if (size > 0)
		buf->size += vsnprintf(buf_room(buf, size + 1), size + 1, format, again);
	va_end(again);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

static void open_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

size_t utf8_decode(const char *text, uint32_t *character)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	mbstate_t state = {};
	wchar_t wide = 0;
	locale_t previous;
	size_t size;

	pthread_once(&once, open_utf8_locale);
	previous = uselocale(utf8_locale);
	size = mbrtowc(&wide, text, strnlen(text, 4), &state);
	uselocale(previous);
	*character = wide;
	return size <= 4 && *character <= LAST_CHARACTER ? size : 0;
}

/*
 * What steers a display or hides in it: Unicode 15's controls (Cc), formats (Cf), line separators
 * (Zl, Zp) and default ignorable code points.
 */
static bool is_unseen(uint32_t c)
{
	static const uint32_t ranges[][2] = {
		{ 0x00, 0x1f },	      { 0x7f, 0x9f },	    { 0xad, 0xad },
		{ 0x34f, 0x34f },     { 0x600, 0x605 },	    { 0x61c, 0x61c },
		{ 0x6dd, 0x6dd },     { 0x70f, 0x70f },	    { 0x890, 0x891 },
		{ 0x8e2, 0x8e2 },     { 0x115f, 0x1160 },   { 0x17b4, 0x17b5 },
		{ 0x180b, 0x180f },   { 0x200b, 0x200f },   { 0x2028, 0x202e },
		{ 0x2060, 0x206f },   { 0x3164, 0x3164 },   { 0xfe00, 0xfe0f },
		{ 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },   { 0xfff0, 0xfffb },
		{ 0x110bd, 0x110bd }, { 0x110cd, 0x110cd }, { 0x13430, 0x1343f },
		{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges) && c >= ranges[i][0]; i++)
		if (c <= ranges[i][1])
			return true;
	return false;
}

static bool is_plain(char c)
{
	return (unsigned char)(c - ' ') < 0x7f - ' ';
}

void buf_put_printable(struct buf *buf, const char *text)
{
	while (*text) {
		uint32_t c = (unsigned char)*text;
		size_t size = is_plain(*text) ? 1 : utf8_decode(text, &c);

		if (size && !is_unseen(c)) {
			buf_put(buf, text, size);
			text += size;
			continue;
		}
		if (*text == '\n' || *text == '\t')
			buf_puts(buf, *text == '\n' ? "\\n" : "\\t");
		else
			buf_printf(buf, "\\x%02x", (unsigned char)*text);
		text++;
	}
}

void buf_vput_line(struct buf *buf, const char *format, va_list args)
{
	struct buf raw = {};

	buf_vprintf(&raw, format, args);
	buf_put_printable(buf, buf_string(&raw));
	buf_putc(buf, '\n');
	buf_free(&raw);
}

void buf_put_line(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vput_line(buf, format, args);
	va_end(args);
}

/* Returns the number of bytes that it took from @text. */
static size_t put_json_character(struct buf *buf, const char *text)
{
	uint32_t c;
	size_t size = utf8_decode(text, &c);

	if (!size)
		buf_puts(buf, "\\ufffd");
	else if (c == '"' || c == '\\')
		buf_printf(buf, "\\%c", c);
	else if (c == '\n')
		buf_puts(buf, "\\n");
	else if (is_unseen(c) && c > UINT16_MAX)
		buf_printf(buf, "\\u%04x\\u%04x", 0xd800 + ((c - 0x10000) >> 10),
			   0xdc00 + (c & 0x3ff));
	else if (is_unseen(c))
		buf_printf(buf, "\\u%04x", c);
	else
		buf_put(buf, text, size);
	return size ?: 1;
}

/* Nearly all text needs no escape, so this looks at eight bytes at a time. */
static bool needs_escapes(const char *text, size_t size)
{
	int8_t __attribute__((vector_size(8))) bytes, found = {};

	if (size < sizeof(bytes)) {
		while (*text && !JSON_NEEDS_ESCAPE(*text))
			text++;
		return *text;
	}
	for (size_t at = 0; at < size; at += sizeof(bytes)) {
		memcpy(&bytes, text + MIN(at, size - sizeof(bytes)), sizeof(bytes));
		found |= JSON_NEEDS_ESCAPE(bytes);
	}
	return (uint64_t)found;
}

void buf_put_json_string(struct buf *buf, const char *text)
{
	size_t size = strlen(text);

	buf_putc(buf, '"');
	if (!needs_escapes(text, size)) {
		buf_put(buf, text, size);
	} else {
		while (*text) {
			if (JSON_NEEDS_ESCAPE(*text))
				text += put_json_character(buf, text);
			else
				buf_putc(buf, *text++);
		}
	}
	buf_putc(buf, '"');
}

static void put_scaled(struct buf *buf, uint64_t value, double step, const char *const units[4])
{
	double scaled = (double)value;
	int unit = 0;

	for (; unit < 3 && scaled >= step; unit++)
		scaled /= step;
	buf_printf(buf, "%.*f %s", unit ? 1 : 0, scaled, units[unit]);
}

void buf_put_size(struct buf *buf, uint64_t bytes)
{
	put_scaled(buf, bytes, 1024, (const char *const[]){ "B", "KiB", "MiB", "GiB" });
}

void buf_put_duration(struct buf *buf, uint64_t ns)
{
	put_scaled(buf, ns, 1000, (const char *const[]){ "ns", "us", "ms", "s" });
}
