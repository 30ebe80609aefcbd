// SPDX-License-Identifier: BSD-2-Clause
#include "base/base.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/text.h"

bool log_is_verbose;
static void (*log_writer)(const char *line, size_t size);

static void *checked(void *memory)
{
	if (!memory) {
		fputs("accelsnoop: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xzalloc(size_t size)
{
	return checked(calloc(1, size ?: 1));
}

void *xresize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ?: 1, size ?: 1));
}

void *xcopy(const void *data, size_t size)
{
	void *copy = xresize(NULL, 1, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xformat(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *vec_grow(void *items, size_t count, size_t *max, size_t item_size)
{
	if (count == *max) {
		*max = *max ? *max * 2 : 8;
		items = xresize(items, *max, item_size);
	}
	memset((char *)items + count * item_size, 0, item_size);
	return items;
}

static __printf(2, 0) void log_line(const char *prefix, const char *format, va_list args)
{
	struct buf line = {};

	buf_puts(&line, prefix);
	buf_vput_line(&line, format, args);
	if (log_writer)
		log_writer(line.data, line.size);
	else
		write_all(STDERR_FILENO, line.data, line.size);
	buf_free(&line);
}

void log_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_line("accelsnoop: ", format, args);
	va_end(args);
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	log_line("accelsnoop: warning: ", format, args);
	va_end(args);
}

void log_verbose(const char *format, ...)
{
	va_list args;

	if (!log_is_verbose)
		return;
	va_start(args, format);
	log_line("accelsnoop: ", format, args);
	va_end(args);
}

void log_redirect(void (*write_line)(const char *line, size_t size))
{
	log_writer = write_line;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void copy_string_into(char *to, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	memcpy(to, text, length);
	to[length] = '\0';
}

static int compare_first_words(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void sort_by_first_word(void *items, size_t count, size_t item_size)
{
	if (count)
		qsort(items, count, item_size, compare_first_words);
}

size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t word)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (compare_first_words((const char *)items + middle * item_size, &word) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

bool parse_number(const char *text, int base, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, base);
	return isalnum((unsigned char)*text) && !*end && !errno;
}

bool parse_duration(const char *text, uint64_t *ns)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 },     { "s", 1 },    { "m", 60 },
		      { "min", 60 }, { "h", 3600 }, { "d", 86400 } };
	const double seconds_max = 1e9;
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; i < ARRAY_SIZE(units) && unit != text && number >= 0; i++) {
		if (strcasecmp(unit, units[i].name) != 0 || number * units[i].seconds > seconds_max)
			continue;
		*ns = number ? MAX((uint64_t)(number * units[i].seconds * NS_PER_S), 1) : 0;
		return true;
	}
	return false;
}

int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	int err = pthread_create(thread, NULL, run, argument);

	if (err)
		log_error("cannot start the %s thread: %s", name, strerror(err));
	else
		pthread_setname_np(*thread, name);
	return -err;
}

char *read_text_file(int folder, const char *path)
{
	struct buf text = {};

	if (!buf_read_file(&text, folder, path))
		return buf_string(&text);
	buf_free(&text);
	return NULL;
}

bool read_at(int fd, uint64_t offset, void *data, size_t size)
{
	return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

int write_all(int fd, const void *data, size_t size)
{
	while (size) {
		ssize_t written = write(fd, data, size);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -errno;
		data = (const char *)data + written;
		size -= written;
	}
	return 0;
}
