// SPDX-License-Identifier: BSD-2-Clause
#include "base/table.h"

#define MAX_TEXT (2 * KIB)
#define MAX_NOTE 512
#define TEXTS ARRAY_SIZE(((struct key *)0)->texts)
#define MAX_KEY (sizeof(struct key) + TEXTS * (MAX_TEXT + 2))
/* What uthash allocates with the first row. */
#define INDEX_BYTES (sizeof(UT_hash_table) + HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket))

/* The numbers, then for each text a byte that says whether it is there, and the text. */
static size_t pack(const struct key *key, char *packed)
{
	char *end = mempcpy(packed, key->numbers, sizeof(key->numbers));

	for (size_t i = 0; i < TEXTS; i++) {
		*end++ = (char)(key->texts[i] != NULL);
		if (key->texts[i]) {
			end = mempcpy(end, key->texts[i], strnlen(key->texts[i], MAX_TEXT));
			*end++ = '\0';
		}
	}
	return end - packed;
}

static void unpack(struct key *key, const char *packed)
{
	memcpy(key->numbers, packed, sizeof(key->numbers));
	packed += sizeof(key->numbers);
	for (size_t i = 0; i < TEXTS; i++) {
		if (*packed++) {
			key->texts[i] = packed;
			packed += strlen(packed) + 1;
		}
	}
}

/* A word at a time, where uthash's own takes bytes. A packed key is longer than one word. */
static unsigned int hash_of(const char *packed, size_t length)
{
	uint64_t hash = length, word;

	for (size_t at = 0; at < length; at += sizeof(word)) {
		memcpy(&word, packed + MIN(at, length - sizeof(word)), sizeof(word));
		hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15;
	}
	return hash >> 32;
}

void *table_find(const struct table *table, const struct key *key)
{
	char packed[MAX_KEY];
	size_t length = pack(key, packed);
	unsigned int hash = hash_of(packed, length);
	struct row *row;

	HASH_FIND_BYHASHVALUE(hh, table->rows, packed, length, hash, row);
	return row;
}

void *table_get(struct table *table, const struct key *key, size_t size)
{
	struct row *row = table_find(table, key);
	char packed[MAX_KEY], *stored;
	unsigned int hash;
	size_t length;

	if (row)
		return row;
	if (table->quota->used >= QUOTA_BYTES) {
		table->quota->refusals++;
		return NULL;
	}
	length = pack(key, packed);
	row = xzalloc(size + length);
	row->size = size + length + (table->rows ? 0 : INDEX_BYTES);
	table->quota->used += row->size;
	stored = memcpy((char *)row + size, packed, length);
	unpack(&row->key, stored);
	hash = hash_of(packed, length);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->rows, stored, length, hash, row);
	return row;
}

void *cache_get(struct table *table, const struct key *key, size_t size)
{
	if (table->quota->used >= QUOTA_BYTES)
		table_clear(table);
	return table_get(table, key, size);
}

void table_set_note(struct table *table, struct row *row, const char *text)
{
	char *note = text ? xformat("%.*s", MAX_NOTE, text) : NULL;

	table->quota->used += strlen(note ?: "") - strlen(row->note ?: "");
	free(row->note);
	row->note = note;
}

static int by_score(const struct row *a, const struct row *b)
{
	return (a->score < b->score) - (a->score > b->score);
}

void table_sort(struct table *table, uint64_t (*score)(const void *row))
{
	size_t place = 0;

	table_for_each(struct row, row, table)
		row->score = score ? score(row) : row->count;
	HASH_SORT(table->rows, by_score);
	table_for_each(struct row, row, table)
		row->place = place++;
}

void table_clear(struct table *table)
{
	hash_for_each_removed(row, table->rows) {
		table_set_note(table, row, NULL);
		table->quota->used -= row->size;
		free(row);
	}
}
