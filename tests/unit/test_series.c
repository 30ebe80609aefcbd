// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "output/http.h"
#include "output/series.h"

static const struct metric_type errors = { .name = "errors_total",
					   .help = "",
					   .labels = { "f", "c" } };

static void expect_lines(struct metric *metric, const char *lines)
{
	struct buf page = {};

	metric_render(metric, &page);
	if (!strstr(buf_string(&page), lines))
		fail_msg("no\n%s\nin\n%s", lines, page.data);
	buf_free(&page);
	metric_free(metric);
}

static void text_that_is_no_name(void **state __maybe_unused)
{
	__auto_free char *long_name = xformat("%0500d", 1);
	struct metric metric = { .type = &errors };

	series_add(metric_series(&metric, "a\"} 1\nb", "E"), 1);
	series_add(metric_series(&metric, long_name, "E"), 2);
	series_add(metric_series(&metric, NULL, "\xff"), 4);
	expect_lines(&metric, "accelsnoop_errors_total{f=\"other\",c=\"E\"} 3\n"
			      "accelsnoop_errors_total{f=\"unknown\",c=\"other\"} 4\n");
}

static void invented_names_stay_bounded_and_counted(void **state __maybe_unused)
{
	struct metric metric = { .type = &errors };
	__auto_free char *rest = xformat("{f=\"other\",c=\"other\"} %d\n", 10000 - MAX_SERIES);

	for (int i = 0; i < 10000; i++) {
		__auto_free char *name = xformat("n%d", i);

		series_add(metric_series(&metric, name, name), 1);
	}
	assert_int_equal(metric.count, MAX_SERIES + 1);
	expect_lines(&metric, rest);
}

static void histograms_are_cumulative_seconds(void **state __maybe_unused)
{
	const struct metric_type type = { .name = "t", .kind = METRIC_HISTOGRAM, .help = "" };
	struct metric metric = { .type = &type };

	series_observe(metric_series(&metric, NULL, NULL), 1);
	series_observe(metric_series(&metric, NULL, NULL), 10 * NS_PER_S);
	series_observe(metric_series(&metric, NULL, NULL), 100 * NS_PER_S);
	expect_lines(&metric, "accelsnoop_t_bucket{le=\"1\"} 1\n"
			      "accelsnoop_t_bucket{le=\"10\"} 2\n"
			      "accelsnoop_t_bucket{le=\"60\"} 2\n"
			      "accelsnoop_t_bucket{le=\"+Inf\"} 3\n"
			      "accelsnoop_t_count 3\n"
			      "accelsnoop_t_sum 110.000000001\n");
}

static void addresses(void **state __maybe_unused)
{
	static const char *const good[] = { "9464", "0.0.0.0:1", "localhost:65535", "[::1]:80",
					    ":80" };
	static const char *const bad[] = { "", "0", "65536", "-1", "80x", ":", "::1:80", "host" };

	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_true(http_address_is_valid(good[i]));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(http_address_is_valid(bad[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_that_is_no_name),
		cmocka_unit_test(invented_names_stay_bounded_and_counted),
		cmocka_unit_test(histograms_are_cumulative_seconds),
		cmocka_unit_test(addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
