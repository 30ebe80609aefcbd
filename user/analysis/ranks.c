// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/ranks.h"

#include "base/text.h"

/* The index of the first range that ends at or after @rank. */
static size_t locate(const struct ranks *ranks, int rank)
{
	size_t low = 0, high = ranks->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ranks->items[middle].last < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert(struct ranks *ranks, size_t at, struct range range)
{
	const struct range *last = vec_add(ranks);
	struct range *place = ranks->items + at;

	memmove(place + 1, place, (last - place) * sizeof(range));
	*place = range;
}

static void erase(struct ranks *ranks, size_t at)
{
	struct range *place = ranks->items + at;

	memmove(place, place + 1, (--ranks->count - at) * sizeof(*place));
}

bool ranks_have(const struct ranks *ranks, int rank)
{
	size_t at = locate(ranks, rank);

	return at < ranks->count && ranks->items[at].first <= rank;
}

void ranks_add(struct ranks *ranks, int rank)
{
	size_t at = locate(ranks, rank);
	bool joins_before, joins_after;

	if (rank == RANK_UNKNOWN || ranks_have(ranks, rank))
		return;
	joins_before = at && ranks->items[at - 1].last == rank - 1;
	joins_after = at < ranks->count && ranks->items[at].first - 1 == rank;
	if (joins_before && joins_after) {
		ranks->items[at - 1].last = ranks->items[at].last;
		erase(ranks, at);
	} else if (joins_before) {
		ranks->items[at - 1].last = rank;
	} else if (joins_after) {
		ranks->items[at].first = rank;
	} else {
		insert(ranks, at, (struct range){ rank, rank });
	}
}

void ranks_remove(struct ranks *ranks, int rank)
{
	size_t at = locate(ranks, rank);
	struct range range;

	if (!ranks_have(ranks, rank))
		return;
	range = ranks->items[at];
	erase(ranks, at);
	if (rank < range.last)
		insert(ranks, at, (struct range){ rank + 1, range.last });
	if (range.first < rank)
		insert(ranks, at, (struct range){ range.first, rank - 1 });
}

void value_add_ranks(struct value *parent, const char *key, const struct ranks *ranks)
{
	struct buf text = {};

	for (size_t i = 0; i < ranks->count; i++) {
		const struct range *range = &ranks->items[i];

		buf_printf(&text, "%s%d", text.size ? "," : "", range->first);
		if (range->last > range->first)
			buf_printf(&text, "-%d", range->last);
	}
	if (text.size)
		value_add_string(parent, key, buf_string(&text));
	buf_free(&text);
}
