// SPDX-License-Identifier: BSD-2-Clause
/* A real watcher with real inspectors. Only the kernel's links are replaced, as they need root. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "event/loss.h"
#include "trace/kernel/links.h"
#include "trace/watch/remembered.h"
#include "trace/watch/schedule.h"
#include "trace/watch/watcher.h"

#define PATIENCE (90 * NS_PER_S)
/* No process can have this id, so its files are found by their paths. */
#define ABSENT_PID 5000000

static _Atomic int refusal, live_links, attaches, detaches, losses;
static char folder[] = "/tmp/accelsnoop-unit-XXXXXX";
static struct watcher *watcher;

struct links *links_create(const struct links_request *request __maybe_unused,
			   const struct plan *plan __maybe_unused)
{
	errno = refusal;
	if (errno)
		return NULL;
	live_links++;
	return (struct links *)&live_links;
}

void links_remove(struct links *links __maybe_unused)
{
	live_links--;
}

bool links_have_room(uid_t user __maybe_unused, uint32_t probe_count __maybe_unused)
{
	return refusal != E2BIG;
}

const char *links_strerror(int err)
{
	return strerror(-err);
}

address_set links_offsets_in(uint64_t inode __maybe_unused)
{
	return (address_set){};
}

/* The runtime is this program itself. */
static bool plan(struct planner *planner)
{
	struct located where = plan_locate(planner, "links_create");

	if (where.address)
		plan_function(planner, "links_create", 0, where, RETURN_UNSEEN);
	return where.address;
}

static void count_event(struct decoder *decoder __maybe_unused, struct event *event)
{
	attaches += event_is(event, "attach");
	detaches += event_is(event, "detach");
	losses += event_is(event, "lost");
	event_free(event);
}

static void count_loss(struct event *event, void *context __maybe_unused)
{
	count_event(NULL, event);
}

static void ignore_plan(struct decoder *decoder __maybe_unused, uint32_t library __maybe_unused,
			const struct plan *known __maybe_unused)
{
}

static void await(const _Atomic int *count, int expected)
{
	for (uint64_t end = now_ns() + PATIENCE; *count != expected && now_ns() < end;)
		usleep(1000);
	assert_int_equal(*count, expected);
}

static char *copy_of(const char *source, const char *name)
{
	char *path = xformat("%s/%s", folder, name);
	__auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	struct buf bytes = {};

	assert_int_equal(buf_read_file(&bytes, AT_FDCWD, source), 0);
	assert_int_equal(write_all(fd, bytes.data, bytes.size), 0);
	buf_free(&bytes);
	return path;
}

/* With @deleted, the file is gone by the time that the watcher hears of it. */
static struct traced_process *map(const char *path, bool deleted)
{
	static pid_t last_pid = ABSENT_PID;
	struct mapping_notice notice = { 0x1000, 0x2000, .path = path };
	struct traced_process *process;
	struct stat status;
	LOCK_PROCESSES();

	assert_int_equal(stat(path, &status), 0);
	notice.device = status.st_dev;
	notice.inode = status.st_ino;
	if (deleted)
		unlink(path);
	process = process_add(++last_pid, now_ns(), NULL);
	watcher_notice(process, process_map(process, &notice, now_ns()), watcher);
	while (process->watcher_jobs) {
		pthread_mutex_unlock(&process_lock);
		usleep(1000);
		pthread_mutex_lock(&process_lock);
	}
	return process;
}

static void end(struct traced_process *process)
{
	LOCK_PROCESSES();

	process_unlist(process);
}

static int start(void **state __maybe_unused)
{
	refusal = attaches = detaches = losses = 0;
	watcher = watcher_start(
		&(struct watcher_options){ .planning.runtimes = 1 },
		&(struct watcher_listener){ .post_event = count_event, .learn_plan = ignore_plan });
	watcher_go_live(watcher);
	return 0;
}

static int stop(void **state __maybe_unused)
{
	watcher_stop(watcher);
	watcher_free(watcher);
	return live_links;
}

static void a_library_is_attached_once_and_released_when_deleted(void **state __maybe_unused)
{
	__auto_free char *path = copy_of("/proc/self/exe", "once");
	struct traced_process *first = map(path, false), *second = map(path, false);

	assert_true(first->mapped_runtime_at && second->mapped_runtime_at);
	assert_int_equal(attaches, 1);
	end(first);
	end(second);
	unlink(path);
	await(&detaches, 1);
	assert_int_equal(losses, 0);
}

static void only_a_file_that_could_not_be_read_is_a_loss(void **state __maybe_unused)
{
	__auto_free char *plain = copy_of("/bin/true", "plain");
	__auto_free char *gone = copy_of("/bin/true", "gone");

	end(map(plain, false));
	end(map(plain, true));
	assert_int_equal(losses, 0);
	end(map(gone, true));
	assert_int_equal(losses, 1);
	assert_int_equal(attaches, 0);
}

static void a_refused_library_is_tried_again(void **state __maybe_unused)
{
	__auto_free char *path = copy_of("/proc/self/exe", "refused");
	struct traced_process *process;

	refusal = E2BIG;
	process = map(path, false);
	assert_int_equal(losses, 1);
	assert_int_equal(attaches, 0);
	refusal = 0;
	await(&attaches, 1);
	end(process);
	unlink(path);
}

static void a_file_is_still_a_library_for_the_last_records(void **state)
{
	__auto_free char *path = copy_of("/proc/self/exe", "last");
	struct traced_process *process;

	start(state);
	process = map(path, false);
	watcher_stop(watcher);
	assert_int_equal(live_links, 0);
	assert_int_equal(process->mappings.items->file->library->plans.count, 1);
	end(process);
	watcher_free(watcher);
	unlink(path);
}

static struct watch_job *add_job_of(struct schedule *schedule, uid_t user)
{
	struct watch_job *job = schedule_add(schedule, JOB_RECALL, NULL, NULL);

	job->has_user = true;
	job->user = user;
	return job;
}

static void a_user_whose_jobs_hang_lets_others_pass(void **state __maybe_unused)
{
	struct schedule schedule = {};
	struct watch_job *own, *other;

	for (int i = 0; i < JOBS_PER_USER_MAX; i++)
		schedule_start(&schedule, add_job_of(&schedule, 1));
	own = add_job_of(&schedule, 1);
	assert_false(schedule_needs_worker(&schedule, now_ns() + JOB_PATIENCE));
	other = add_job_of(&schedule, 2);
	assert_ptr_equal(schedule_next(&schedule), other);
	assert_false(schedule_needs_worker(&schedule, schedule.running->prev->step_at));
	assert_true(schedule_needs_worker(&schedule, now_ns() + JOB_PATIENCE));
	while (schedule.running)
		schedule_end(&schedule, schedule.running);
	assert_ptr_equal(schedule_next(&schedule), own);
	schedule_end(&schedule, own);
	schedule_end(&schedule, other);
}

static void append_path(const char *entry, void *paths)
{
	struct rights user;

	buf_printf(paths, "%s;", remembered_parse(entry, &user));
	free(user.groups.items);
}

static void one_user_cannot_fill_the_memory_of_libraries(void **state __maybe_unused)
{
	__auto_free char *file = xformat("%s/libraries", folder);
	struct buf paths = {};

	setenv("ACCELSNOOP_STATE", folder, true);
	remembered_add("/of another", &(struct rights){ .uid = 1 });
	for (int i = 0; i < 100; i++) {
		__auto_free char *path = xformat("/%d", MIN(i, 90));

		remembered_add(path, &(struct rights){ .uid = 2 });
	}
	remembered_each(append_path, &paths);
	assert_string_equal(buf_string(&paths), "/90;/89;/88;/87;/86;/85;/84;/83;/of another;");
	buf_free(&paths);
	unlink(file);
}

int main(int argc, char **argv)
{
	static const struct runtime own = { .name = "own", .plan = plan };
	static const struct runtime *const only_own[] = { &own, NULL };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_library_is_attached_once_and_released_when_deleted, start, stop),
		cmocka_unit_test_setup_teardown(only_a_file_that_could_not_be_read_is_a_loss, start,
						stop),
		cmocka_unit_test_setup_teardown(a_refused_library_is_tried_again, start, stop),
		cmocka_unit_test(a_file_is_still_a_library_for_the_last_records),
		cmocka_unit_test(a_user_whose_jobs_hang_lets_others_pass),
		cmocka_unit_test(one_user_cannot_fill_the_memory_of_libraries),
	};
	int failures;

	runtimes = only_own;
	if (argc > 1 && !strcmp(argv[1], "inspector"))
		return inspector_main(argc, argv);
	if (!mkdtemp(folder))
		return EXIT_FAILURE;
	setenv("ACCELSNOOP_STATE", "", true);
	loss_redirect(count_loss, NULL);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rmdir(folder);
	return failures;
}
