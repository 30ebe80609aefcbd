/* SPDX-License-Identifier: BSD-2-Clause */
/* What every file needs: allocation, messages, clocks and small macros. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define __printf(format_index, first) __attribute__((format(printf, format_index, first)))
#define __maybe_unused __attribute__((unused))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

#define EXIT_USAGE 2
/* The user and group that own nothing. */
#define NOBODY 65534

/* These never return NULL: they end the program when memory runs out. */
void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xresize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xcopy(const void *data, size_t size) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) __printf(1, 2) __attribute__((returns_nonnull));
#define xstring(s) xformat("%s", s)

/* One line on standard error, made safe for a terminal. */
void log_error(const char *format, ...) __printf(1, 2);
void log_warning(const char *format, ...) __printf(1, 2);
/* Only with -v: what is looked at, and why it is passed over. */
void log_verbose(const char *format, ...) __printf(1, 2);
extern bool log_is_verbose;
/* Hands the lines to @write_line instead, or with NULL to standard error again. */
void log_redirect(void (*write_line)(const char *line, size_t size));

uint64_t clock_ns(clockid_t clock);

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* For arrays of char. What does not fit is cut off. */
#define copy_string(array, text) copy_string_into(array, sizeof(array), text)
#define end_string(array) ((array)[sizeof(array) - 1] = '\0')
void copy_string_into(char *to, size_t size, const char *text);

/* For arrays of structures that start with a uint64_t, such as an address. */
void sort_by_first_word(void *items, size_t count, size_t item_size);
/* How many of the sorted items start with a word that is at most @word. */
size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t word);

/* Accepts digits and nothing else. In base 16 they may follow 0x. */
bool parse_number(const char *text, int base, uint64_t *number);

/* Seconds, or a number that ends in s, m, h or d. */
bool parse_duration(const char *text, uint64_t *ns);
/* Logs the cause of a failure, and returns a negative errno. */
int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A small file, such as one in /proc. Allocated, or NULL. */
char *read_text_file(int folder, const char *path);
/* Returns false unless it has read all @size bytes. */
bool read_at(int fd, uint64_t offset, void *data, size_t size);
/* Returns 0 or a negative errno. */
int write_all(int fd, const void *data, size_t size);

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_descriptor(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* For local variables that are released when they leave their scope. */
#define __cleanup(release) __attribute__((cleanup(release), unused))
#define __auto_free __cleanup(free_pointer)
#define __auto_close __cleanup(close_descriptor)

/* A growing array. Zero-initialise it, and free() its items. */
#define VEC(type)                  \
	struct {                   \
		type *items;       \
		size_t count, max; \
	}

void *vec_grow(void *items, size_t count, size_t *max, size_t item_size);

/* Appends a zeroed item and yields its address. */
#define vec_add(v)                                                                              \
	((v)->items = vec_grow((v)->items, (v)->count, &(v)->max, sizeof(typeof(*(v)->items))), \
	 &(v)->items[(v)->count++])

#define vec_for_each(item, v) \
	for (__auto_type item = (v)->items; item && item < (v)->items + (v)->count; item++)

/* Empties a uthash table, and yields its first item. */
#define hash_remove_all(table)                  \
	({                                      \
		typeof(table) first_ = (table); \
		HASH_CLEAR(hh, table);          \
		first_;                         \
	})

/* Visits what it has removed. The body may free the item. */
#define hash_for_each_removed(item, table)                       \
	for (typeof(table) item = hash_remove_all(table), next_; \
	     item && (next_ = item->hh.next, true); item = next_)
