// SPDX-License-Identifier: BSD-2-Clause
/* Which processes make one job, and whether anything may be missing. */
#include "story.h"

#define HYDRA(pid, proxy)                                             \
	"process.start 'job':null,'size':2,'launcher':{'pid':" #proxy \
	",'comm':'hydra_pmi_proxy'},'pid':" #pid
#define CRASH(pid) "process.crash 'job':null,'signal':11,'pid':" #pid
#define RUN(...) STORY("a -1 0 start", __VA_ARGS__, "a -1 99 end 'processes':1")

/* @expected has each job's ranks and kind of verdict, as "0-1:crash 0-3:". */
static void expect_jobs(const char *expected, const char *const *lines)
{
	struct event *report = tell(lines);
	struct buf found = {};

	value_for_each(job, value_get(&report->fields, "jobs"))
		buf_printf(&found, "%s%s:%s", found.size ? " " : "",
			   value_string(job, "ranks") ?: "",
			   value_string(value_get(job, "verdict"), "kind") ?: "");
	assert_string_equal(buf_string(&found), expected);
	buf_free(&found);
	event_free(report);
}

static bool is_complete(const char *const *lines)
{
	struct event *report = tell(lines);
	bool complete = value_bool(&report->fields, "complete");

	event_free(report);
	return complete;
}

/* clang-format off */
static void two_proxies_side_by_side(void **state __maybe_unused)
{
	expect_jobs("0-1:crash 0-1:", STORY(
		"a 0 1 " HYDRA(10, 1), "a 1 1.001 " HYDRA(21, 2),
		"a 0 1.5 " HYDRA(20, 2), "a 1 1.501 " HYDRA(11, 1),
		"a 0 2 " CRASH(10), "a 1 2 " CRASH(11)));
}

static void proxies_of_two_hosts_whose_clocks_differ(void **state __maybe_unused)
{
	expect_jobs("0-1:", STORY("a 0 1 " HYDRA(10, 1), "b 1 8 " HYDRA(10, 1)));
	expect_jobs("0: 1:", STORY("a 0 1 " HYDRA(10, 1), "b 1 80 " HYDRA(10, 1)));
}

static void batch_jobs_stay_apart(void **state __maybe_unused)
{
	expect_jobs("0: 1:", STORY("a 0 1 " HYDRA(10, 1) ",'scheduler_job':'7_1'",
				   "b 1 1 " HYDRA(10, 1) ",'scheduler_job':'7_2'"));
}

static void stacks_taken_a_minute_apart(void **state __maybe_unused)
{
	expect_jobs("0-1:", STORY("a 0 1 " HYDRA(10, 1) ",'existing':true",
				  "b 1 80 " HYDRA(10, 1) ",'existing':true"));
}

static void a_step_of_a_ranks_script(void **state __maybe_unused)
{
	expect_jobs("0:", STORY(
		"a 0 1 " HYDRA(10, 1), "a 0 2 process.exit 'job':null,'exit_code':1,'pid':10",
		"a 0 3 " HYDRA(11, 1), "a 0 4 mpi.init 'job':null,'pid':11"));
}

static void torchrun_is_no_job_of_its_own(void **state __maybe_unused)
{
	expect_jobs("0-1:exception", STORY(
		"a -1 0 process.start",
		"a 0 1 process.start 'size':2,'launcher':{'pid':99}",
		"a 1 1 process.start 'size':2,'launcher':{'pid':99}",
		"a 1 2 python.exception 'exception':'KeyError'",
		"a -1 3 python.exception 'exception':'ChildFailedError'",
		"a -1 3 process.exit 'exit_code':1"));
}

static void a_spawned_job_without_names(void **state __maybe_unused)
{
	expect_jobs("0-1:crash 0:terminated", STORY(
		"a 0 1 mpi.init 'job':null,'size':1",
		"a 0 2 " HYDRA(10, 1) ",'spawned':true", "a 1 2 " HYDRA(11, 1) ",'spawned':true",
		"a 1 3 " CRASH(11),
		"a 0 4 mpi.error 'job':null,'fatal':true,'class':'MPI_ERR_OTHER'"));
}

static void every_gap_counts(void **state __maybe_unused)
{
	assert_true(is_complete(RUN("a -1 1 attach 'missing':[]")));
	assert_false(is_complete(RUN("a -1 1 attach 'missing':['x']")));
	assert_true(is_complete(STORY("a -1 0 start", "a -1 1 attach 'missing':['x']",
				      "a -1 2 end 'processes':0")));
	assert_false(is_complete(RUN("a -1 1 attach 'late':true")));
	assert_false(is_complete(RUN("a -1 1 lost 'where':'mappings','count':1")));
	assert_false(is_complete(RUN("a -1 1 lost 'where':'library','count':1,'message':'gone'")));
	assert_false(is_complete(RUN("a 0 1 process.stack 'missing':'it is exiting'")));
	assert_false(is_complete(STORY("a -1 0 start 'degraded':['x']", "a -1 1 end")));
	assert_false(is_complete(STORY("a -1 0 start", "a -1 1 end 'lost':3")));
	assert_false(is_complete(STORY("a -1 0 start")));
	assert_false(is_complete(STORY("a -1 1 end")));
}
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_proxies_side_by_side),
		cmocka_unit_test(proxies_of_two_hosts_whose_clocks_differ),
		cmocka_unit_test(batch_jobs_stay_apart),
		cmocka_unit_test(stacks_taken_a_minute_apart),
		cmocka_unit_test(a_step_of_a_ranks_script),
		cmocka_unit_test(torchrun_is_no_job_of_its_own),
		cmocka_unit_test(a_spawned_job_without_names),
		cmocka_unit_test(every_gap_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
