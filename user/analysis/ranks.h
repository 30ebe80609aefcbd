/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of ranks, kept as those words of a bitmap that are not zero. */
#pragma once

#include "base/text.h"
#include "event/event.h"

struct rank_word {
	uint64_t first, bits;
};

/* Zero-initialise it, and free() its items. It is empty when its count is 0. */
struct ranks {
	struct rank_word *items;
	size_t count, max;
};

#define __auto_ranks __cleanup(free_pointer) struct ranks

/* RANK_UNKNOWN is in no set, and adding it does nothing. */
bool ranks_have(const struct ranks *ranks, int rank);
void ranks_add(struct ranks *ranks, int rank);
void ranks_remove(struct ranks *ranks, int rank);
void ranks_add_all(struct ranks *ranks, const struct ranks *others);
void ranks_remove_all(struct ranks *ranks, const struct ranks *others);
bool ranks_overlap(const struct ranks *ranks, const struct ranks *others);
size_t ranks_count(const struct ranks *ranks);
/* Adds those below @size that @present lacks. */
void ranks_add_absent(struct ranks *ranks, const struct ranks *present, int size);

/* "rank 3" or "ranks 0-63,128". A long list is cut short, and counted. */
void ranks_put(struct buf *out, const struct ranks *ranks);
/* Adds a string such as "0-63,128", unless the set is empty. */
void value_add_ranks(struct value *parent, const char *key, const struct ranks *ranks);
