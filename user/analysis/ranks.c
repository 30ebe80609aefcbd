// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/ranks.h"

#define WORD_BITS 64
#define SHORT_LIST 40

/* NULL where it has no bits. */
static struct rank_word *word_of(const struct ranks *ranks, uint64_t rank)
{
	size_t at = count_up_to(ranks->items, ranks->count, sizeof(*ranks->items), rank);

	return at && rank - ranks->items[at - 1].first < WORD_BITS ? &ranks->items[at - 1] : NULL;
}

static void add_bits(struct ranks *ranks, struct rank_word added)
{
	struct rank_word *word = word_of(ranks, added.first);
	size_t at;

	if (word) {
		word->bits |= added.bits;
		return;
	}
	at = count_up_to(ranks->items, ranks->count, sizeof(added), added.first);
	word = vec_add(ranks);
	memmove(ranks->items + at + 1, ranks->items + at,
		(word - ranks->items - at) * sizeof(added));
	ranks->items[at] = added;
}

static void remove_bits(struct ranks *ranks, struct rank_word removed)
{
	struct rank_word *word = word_of(ranks, removed.first);

	if (word && !(word->bits &= ~removed.bits))
		memmove(word, word + 1, (--ranks->count - (word - ranks->items)) * sizeof(*word));
}

static bool has_any(const struct ranks *ranks, struct rank_word wanted)
{
	const struct rank_word *word = word_of(ranks, wanted.first);

	return word && word->bits & wanted.bits;
}

static struct rank_word bit_of(int rank)
{
	return (struct rank_word){ rank - rank % WORD_BITS, 1ULL << rank % WORD_BITS };
}

bool ranks_have(const struct ranks *ranks, int rank)
{
	return rank >= 0 && has_any(ranks, bit_of(rank));
}

void ranks_add(struct ranks *ranks, int rank)
{
	if (rank >= 0)
		add_bits(ranks, bit_of(rank));
}

void ranks_remove(struct ranks *ranks, int rank)
{
	if (rank >= 0)
		remove_bits(ranks, bit_of(rank));
}

void ranks_add_all(struct ranks *ranks, const struct ranks *others)
{
	vec_for_each(word, others)
		add_bits(ranks, *word);
}

void ranks_remove_all(struct ranks *ranks, const struct ranks *others)
{
	vec_for_each(word, others)
		remove_bits(ranks, *word);
}

bool ranks_overlap(const struct ranks *ranks, const struct ranks *others)
{
	vec_for_each(word, others)
		if (has_any(ranks, *word))
			return true;
	return false;
}

size_t ranks_count(const struct ranks *ranks)
{
	size_t count = 0;

	vec_for_each(word, ranks)
		count += __builtin_popcountll(word->bits);
	return count;
}

void ranks_add_absent(struct ranks *ranks, const struct ranks *present, int size)
{
	for (int64_t first = 0; first < size; first += WORD_BITS) {
		const struct rank_word *word = word_of(present, first);
		uint64_t bits = size - first < WORD_BITS ? (1ULL << (size - first)) - 1 : ~0ULL;

		if ((bits &= word ? ~word->bits : ~0ULL))
			add_bits(ranks, (struct rank_word){ first, bits });
	}
}

static void put_range(struct buf *out, int64_t first, int64_t last, const char *after)
{
	buf_printf(out, "%jd", (intmax_t)first);
	if (last > first)
		buf_printf(out, "-%jd", (intmax_t)last);
	buf_puts(out, after);
}

/* Returns false if it has stopped early, past @limit bytes. */
static bool put_list(struct buf *out, const struct ranks *ranks, size_t limit)
{
	int64_t first = -1, last = -1;
	size_t start = out->size;

	vec_for_each(word, ranks) {
		if (!~word->bits && first >= 0 && (int64_t)word->first == last + 1) {
			last += WORD_BITS;
			continue;
		}
		for (uint64_t bits = word->bits; bits; bits &= bits - 1) {
			int64_t rank = (int64_t)word->first + __builtin_ctzll(bits);

			if (first >= 0 && rank > last + 1)
				put_range(out, first, last, ",");
			if (out->size - start > limit)
				return false;
			first = first < 0 || rank > last + 1 ? rank : first;
			last = rank;
		}
	}
	if (first >= 0)
		put_range(out, first, last, "");
	return true;
}

void ranks_put(struct buf *out, const struct ranks *ranks)
{
	buf_puts(out, ranks_count(ranks) == 1 ? "rank " : "ranks ");
	if (!put_list(out, ranks, SHORT_LIST))
		buf_printf(out, "... (%zu in all)", ranks_count(ranks));
}

void value_add_ranks(struct value *parent, const char *key, const struct ranks *ranks)
{
	struct buf text = {};

	put_list(&text, ranks, SIZE_MAX);
	if (text.size)
		value_add_string(parent, key, buf_string(&text));
	buf_free(&text);
}
