/* SPDX-License-Identifier: BSD-2-Clause */
/* A growing byte buffer, and the escapes that keep a traced program's text from being more. */
#pragma once

#include <stdarg.h>

#include "base/base.h"

/* Zero-initialise it. Setting size to 0 empties it and keeps the memory. */
struct buf {
	char *data;
	size_t size, max;
};

void buf_grow(struct buf *buf, size_t extra);
void buf_free(struct buf *buf);

/* Returns room for @extra more bytes, which the caller then adds to size. */
static inline char *buf_room(struct buf *buf, size_t extra)
{
	if (buf->max - buf->size <= extra)
		buf_grow(buf, extra);
	return buf->data + buf->size;
}

static inline void buf_put(struct buf *buf, const void *data, size_t size)
{
	if (size)
		memcpy(buf_room(buf, size), data, size);
	buf->size += size;
}

static inline void buf_putc(struct buf *buf, char c)
{
	buf_put(buf, &c, 1);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text));
}

/* The contents as a C string, valid until the next change. */
static inline char *buf_string(struct buf *buf)
{
	*buf_room(buf, 1) = '\0';
	return buf->data;
}

/* Appends a whole file. Returns 0 or a negative errno. */
int buf_read_file(struct buf *buf, int folder, const char *path);
void buf_printf(struct buf *buf, const char *format, ...) __printf(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) __printf(2, 0);

/* For a terminal: controls, invisible characters and invalid UTF-8 become \n, \t or \xNN. */
void buf_put_printable(struct buf *buf, const char *text);
/* The same for a whole line, to which it adds the newline. */
void buf_put_line(struct buf *buf, const char *format, ...) __printf(2, 3);
void buf_vput_line(struct buf *buf, const char *format, va_list args) __printf(2, 0);
/* For a byte, or a vector of them: whether it is more than plain ASCII within a JSON string. */
#define JSON_NEEDS_ESCAPE(c) (((c) < ' ') | ((c) > '~') | ((c) == '"') | ((c) == '\\'))
/* A quoted JSON string. Invalid UTF-8 becomes U+FFFD. */
void buf_put_json_string(struct buf *buf, const char *text);
/* "1.5 MiB" and "2.3 ms". */
void buf_put_size(struct buf *buf, uint64_t bytes);
void buf_put_duration(struct buf *buf, uint64_t ns);

/* Decodes the character at @text. Returns its length, or 0 where the bytes are not UTF-8. */
size_t utf8_decode(const char *text, uint32_t *character);
