/* SPDX-License-Identifier: BSD-2-Clause */
/* A hash table for grouping events, whose memory is bounded whatever a recording holds. */
#pragma once

#include <uthash.h>

#include "base/base.h"

#define QUOTA_BYTES (16 * MIB)
/* The length of any list in a report. */
#define MAX_LISTED 5000

/* Tables that share a quota take QUOTA_BYTES between them. Zero-initialise it. */
struct quota {
	size_t used;
	uint64_t refusals;
};

struct key {
	uint64_t numbers[2];
	const char *texts[4]; /* each may be NULL, and only its first 2 KiB count */
};

/* The first member of whatever a table holds. */
struct row {
	struct key key;
	uint64_t count; /* 0 in a new row; for the owner to use */
	char *note;
	size_t size;
	uint64_t score;
	size_t place; /* from 0, after table_sort() */
	UT_hash_handle hh;
};

struct table {
	struct row *rows;
	struct quota *quota;
};

void *table_find(const struct table *table, const struct key *key);
/* Finds the row, or adds a zeroed one of @size bytes. NULL when the quota is used up. */
void *table_get(struct table *table, const struct key *key, size_t size);
/* The same for a table that may forget, and has a quota of its own: it is emptied when full. */
void *cache_get(struct table *table, const struct key *key, size_t size);
/* Replaces the row's note with a copy of the start of @text, which may be NULL. */
void table_set_note(struct table *table, struct row *row, const char *text);
/* Highest score first, and otherwise in the order of adding. NULL scores by count. */
void table_sort(struct table *table, uint64_t (*score)(const void *row));
void table_clear(struct table *table);

/* Adds @amount to the count of a plain row. */
static inline void table_count(struct table *table, const struct key *key, uint64_t amount)
{
	struct row *row = table_get(table, key, sizeof(*row));

	if (row)
		row->count += amount;
}

#define table_for_each(type, item, table) \
	for (type *item = (type *)(table)->rows; item; item = ((const struct row *)item)->hh.next)

/* The rows of a sorted table that a report lists. */
#define table_for_listed(type, item, table)                          \
	for (type *item = (type *)(table)->rows;                     \
	     item && ((const struct row *)item)->place < MAX_LISTED; \
	     item = ((const struct row *)item)->hh.next)
