// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "trace/process/process.h"

static void map(struct traced_process *process, const char *path, uint64_t inode, uint64_t time)
{
	process_map(process,
		    &(struct mapping_notice){ 0x1000, 0x2000, .inode = inode, .path = path }, time);
}

static const char *path_at(const struct traced_process *process, uint64_t time)
{
	const struct mapping *mapping = process_mapping_at(process, 0x1800, time);

	return mapping ? mapping->file->path : "nothing";
}

static void an_address_means_what_it_meant_at_the_time(void **state __maybe_unused)
{
	struct traced_process *parent = process_add(10, 100, NULL), *child;

	map(parent, "/first.so", 1, 110);
	map(parent, "/second.so", 2, 120);
	child = process_add(11, 130, parent);
	process_exec(parent, 140);

	assert_string_equal(path_at(parent, 105), "nothing");
	assert_string_equal(path_at(parent, 115), "/first.so");
	assert_string_equal(path_at(parent, 125), "/second.so");
	assert_string_equal(path_at(parent, 145), "nothing");
	process_unlist(parent);
	assert_string_equal(path_at(child, 145), "/second.so");
	process_unlist(child);
}

static void a_reused_pid_is_another_process(void **state __maybe_unused)
{
	struct traced_process *first = process_add(20, 100, NULL),
			      *second = process_add(20, 200, NULL);
	struct traced_process *third = process_add(20, 300, NULL);

	assert_null(process_find(20, 50));
	assert_ptr_equal(process_find(20, 150), first);
	assert_ptr_equal(process_find(20, 250), second);
	process_unlist(second);
	assert_ptr_equal(process_find(20, 350), third);
	process_unlist(third);
	assert_ptr_equal(process_find(20, 150), first);
	process_unlist(first);
	assert_null(process_find(20, FOREVER));
}

static void a_loop_of_dlopen_leaves_nothing_behind(void **state __maybe_unused)
{
	struct traced_process *process = process_add(30, 1, NULL);

	for (uint64_t time = 10; time < 100000; time++) {
		process_forget_before(time - 5);
		map(process, "/plugin.so", time, time);
	}
	assert_true(process->mappings.count >= 1 && process->mappings.count <= 8);
	process_unlist(process);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_means_what_it_meant_at_the_time),
		cmocka_unit_test(a_reused_pid_is_another_process),
		cmocka_unit_test(a_loop_of_dlopen_leaves_nothing_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
