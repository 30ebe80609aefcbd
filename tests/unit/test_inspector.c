// SPDX-License-Identifier: BSD-2-Clause
/* A real inspector: this program is its own child, as accelsnoop is. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "inspect/inspector.h"
#include "unit.h"

static int echo_file(const struct inspect_input *input)
{
	ssize_t size = pread(input->files[0], buf_room(input->answer, 16), 16, 0);

	input->answer->size = MAX(size, 0);
	buf_put(input->answer, input->data, input->size);
	return 0;
}

static int try_the_forbidden(const struct inspect_input *input)
{
	bool got_through = open("/dev/null", O_RDONLY) >= 0 ||
			   socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || fork() >= 0 ||
			   !kill(getppid(), 0);

	buf_puts(input->answer, got_through ? "got through" : "refused");
	return 0;
}

static int take_memory(const struct inspect_input *input)
{
	size_t size = *(const size_t *)input->data;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	buf_puts(input->answer, memory == MAP_FAILED ? "refused" : "granted");
	munmap(memory, size);
	return 0;
}

static int die(const struct inspect_input *input __maybe_unused)
{
	inspect_blame(42);
	_exit(EXIT_FAILURE);
}

static void expect_answer(struct inspector *inspector, const struct inspect_request *request,
			  const char *expected)
{
	struct buf answer = {};

	assert_int_equal(inspector_ask(inspector, request, &answer), 0);
	assert_string_equal(buf_string(&answer), expected);
	buf_free(&answer);
}

static void it_has_no_files_sockets_or_children(void **state __maybe_unused)
{
	struct inspector inspector = {};

	expect_answer(&inspector, &(struct inspect_request){ .function = try_the_forbidden },
		      "refused");
	inspector_stop(&inspector);
}

static void its_memory_is_limited(void **state __maybe_unused)
{
	size_t size = 64 * MIB;
	struct inspect_request request = { take_memory, &size, .size = sizeof(size) };
	struct inspector inspector = {};

	expect_answer(&inspector, &request, "granted");
	size = 4 * GIB;
	/* A sanitizer's build has no limit. */
#ifdef __SANITIZE_ADDRESS__
	expect_answer(&inspector, &request, "granted");
#else
	expect_answer(&inspector, &request, "refused");
#endif
	inspector_stop(&inspector);
}

static void a_crash_is_blamed_and_survived(void **state __maybe_unused)
{
	__auto_close int fd = file_of("file ", 5);
	struct inspect_request echo = { echo_file, "data", 4, 1, .files = { fd } };
	struct inspector inspector = {};
	struct buf answer = {};

	expect_answer(&inspector, &echo, "file data");
	assert_int_equal(
		inspector_ask(&inspector, &(struct inspect_request){ .function = die }, &answer),
		-ECHILD);
	assert_int_equal(inspector.blamed, 42);
	buf_free(&answer);
	expect_answer(&inspector, &echo, "file data");
	inspector_stop(&inspector);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_has_no_files_sockets_or_children),
		cmocka_unit_test(its_memory_is_limited),
		cmocka_unit_test(a_crash_is_blamed_and_survived),
	};

	if (argc > 1 && !strcmp(argv[1], "inspector"))
		return inspector_main(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
