/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of ranks, kept as sorted ranges. */
#pragma once

#include "event/event.h"

struct range {
	int first, last;
};

/* Zero-initialise it, and free() its items. */
struct ranks {
	struct range *items;
	size_t count, max;
};

/* RANK_UNKNOWN is in no set, and adding it does nothing. */
bool ranks_have(const struct ranks *ranks, int rank);
void ranks_add(struct ranks *ranks, int rank);
void ranks_remove(struct ranks *ranks, int rank);
/* Adds a string such as "0-63,128", unless the set is empty. */
void value_add_ranks(struct value *parent, const char *key, const struct ranks *ranks);
