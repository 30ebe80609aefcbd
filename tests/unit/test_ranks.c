// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/ranks.h"

#define RANKS 150

/* Against a plain array, and with no word that is empty or out of order. */
static void random_changes(void **state __maybe_unused)
{
	struct ranks ranks = {};
	bool model[RANKS] = {};
	unsigned int seed = 1;

	for (int step = 0; step < 5000; step++) {
		int rank = rand_r(&seed) % RANKS;

		model[rank] = rand_r(&seed) % 3;
		(model[rank] ? ranks_add : ranks_remove)(&ranks, rank);
		for (int i = 0; i < RANKS; i++)
			assert_int_equal(ranks_have(&ranks, i), model[i]);
		for (size_t i = 0; i < ranks.count; i++)
			assert_true(ranks.items[i].bits &&
				    (!i || ranks.items[i - 1].first < ranks.items[i].first));
	}
	free(ranks.items);
}

static void as_text(void **state __maybe_unused)
{
	static const int added[] = { INT32_MAX, 2, 0, RANK_UNKNOWN, 1, 128, 2 };
	struct event *event = event_new("test");
	struct ranks ranks = {};
	__auto_ranks others = {};

	value_add_ranks(&event->fields, "none", &ranks);
	for (size_t i = 0; i < ARRAY_SIZE(added); i++)
		ranks_add(&ranks, added[i]);
	value_add_ranks(&event->fields, "some", &ranks);
	assert_null(value_get(&event->fields, "none"));
	assert_string_equal(value_string(&event->fields, "some"), "0-2,128,2147483647");
	ranks_add_absent(&others, &ranks, 1000);
	value_add_ranks(&event->fields, "others", &others);
	assert_string_equal(value_string(&event->fields, "others"), "3-127,129-999");
	free(ranks.items);
	event_free(event);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes),
		cmocka_unit_test(as_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
