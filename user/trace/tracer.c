// SPDX-License-Identifier: BSD-2-Clause
#include "trace/tracer.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "event/loss.h"
#include "trace/decode/decoder.h"
#include "trace/decode/emit.h"
#include "trace/drain.h"
#include "trace/kernel/features.h"
#include "trace/kernel/kernel.h"
#include "trace/process/sideband.h"
#include "trace/process/origin.h"

static int epoll = -1;
static struct decoder *decoder;
static bool is_started;

/* The probes read the host's clock, which a time namespace hides from us. */
static bool has_shifted_clock(void)
{
	__auto_free char *offsets = read_text_file(AT_FDCWD, "/proc/self/timens_offsets");
	char *monotonic = offsets ? strstr(offsets, "monotonic") : NULL;

	return monotonic && (strtoll(monotonic + strlen("monotonic"), &monotonic, 10) ||
			     strtoll(monotonic, NULL, 10));
}

int tracer_check(void)
{
	char self[PATH_MAX] = "";
	int err = geteuid() ? -EPERM : features_detect();

	if (err == -EPERM || err == -EACCES)
		log_error("cannot load BPF programs: permission denied (%s)",
			  geteuid() ?
				  "run with sudo" :
				  "root needs CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN of the host");
	else if (err)
		log_error(
			"cannot load BPF programs: %s (the kernel needs CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS)",
			strerror(-err));
	for (int i = 0; i < FEATURE_COUNT && !err; i++) {
		if (features[i].need != NEEDED_TO_RUN || kernel_has(i))
			continue;
		log_error("this kernel has no %s: %s", features[i].name, features[i].without);
		err = -ENOTSUP;
	}
	if (!err && (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
		     strtol(self, NULL, 10) != getpid())) {
		log_error(
			"/proc is not that of this PID namespace (mount it, as unshare --mount-proc does)");
		err = -ENOTSUP;
	}
	if (!err && has_shifted_clock()) {
		log_error(
			"this time namespace shifts the monotonic clock (run accelsnoop outside it; the traced programs may stay inside)");
		err = -ENOTSUP;
	}
	return err;
}

static void emit_start(enum trace_mode mode)
{
	static const char *const modes[] = { "command", "pid", "all" };
	struct event *event = event_new("start");
	struct value *degraded;
	struct utsname node;

	uname(&node);
	value_add_int(&event->fields, "schema", EVENT_SCHEMA);
	value_add_string(&event->fields, "version", VERSION);
	value_add_string(&event->fields, "kernel", node.release);
	value_add_string(&event->fields, "arch", node.machine);
	value_add_string(&event->fields, "mode", modes[mode]);
	degraded = value_add_array(&event->fields, "degraded");
	for (int i = 0; i < FEATURE_COUNT; i++)
		if (features[i].need == NEEDED_FOR_ALL_EVENTS && !kernel_has(i))
			value_add_format(degraded, NULL, "no %s: %s", features[i].name,
					 features[i].without);
	emit(event);
	emit_flush();
}

/* A node full of ranks has many files, and each of its CPUs takes a descriptor too. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void post_loss(struct event *event, void *context)
{
	decoder_post_event(context, event);
}

static int start_watcher(const struct watcher_options *options)
{
	const struct watcher_listener listener = { decoder, decoder_post_event, decoder_learn_plan,
						   decoder_found_process };

	decoder->watcher = watcher_start(options, &listener);
	targets_on_mapping(watcher_notice, decoder->watcher);
	return decoder->watcher ? 0 : -EINVAL;
}

int tracer_open(const struct tracer_options *options)
{
	struct watcher_options watcher = options->watcher;
	struct settings settings = options->settings;
	int err = options->cgroup ? targets_limit_to_cgroup(options->cgroup, &settings) : 0;

	raise_descriptor_limit();
	err = err ?: origin_prepare(&settings);
	watcher.release_idle = options->mode == MODE_ALL;
	settings.all_processes = options->mode == MODE_ALL && !options->slurm_job;
	if (options->slurm_job)
		targets_limit_to_slurm_job(options->slurm_job, &settings);
	epoll = epoll_create1(EPOLL_CLOEXEC);
	decoder = decoder_new();
	decoder->stall_ns = options->stall_ns;
	loss_redirect(post_loss, decoder);
	/* Now, as a child that is spawned while links are closing holds them open. */
	inspector_start(&decoder->inspector);
	err = err ?: start_watcher(&watcher);
	err = err ?: kernel_load(&settings, watcher.planning.runtimes);
	err = err ?: drain_open(decoder, epoll);
	err = err ?: sideband_open(epoll);
	err = err ?: targets_begin(options->mode, options->pids, options->pid_count);
	if (err)
		return err;
	sideband_read();
	watcher_go_live(decoder->watcher);
	emit_start(options->mode);
	return 0;
}

int tracer_start(void)
{
	int err = decoder_start(decoder);

	is_started = !err;
	return err;
}

enum tracer_result tracer_run(int fd, uint64_t deadline)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = true }, ready[64];

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	for (bool check = true;; check = false) {
		bool is_empty = drain_records();
		uint64_t now = now_ns(), wake_at;
		int count, wait_ms;

		if (now >= drain_next_tick()) {
			drain_tick();
			check = true;
		}
		if (check && !targets_remain())
			return TRACER_NO_TARGETS;
		if (now >= deadline)
			return TRACER_DEADLINE;
		wake_at = sideband_next_read();
		wake_at = MIN(wake_at, MIN(drain_next_tick(), deadline));
		wait_ms = is_empty ? (int)howmany(wake_at - now, NS_PER_MS) : 0;
		count = epoll_wait(epoll, ready, ARRAY_SIZE(ready), wait_ms);
		for (int i = 0; i < count; i++)
			if (ready[i].data.u32)
				return TRACER_READABLE;
	}
}

void tracer_take_stacks(int eventfd)
{
	decoder_take_stacks(decoder, eventfd);
}

void tracer_close(void)
{
	if (is_started) {
		kernel_stop();
		sideband_read();
	}
	if (decoder->watcher)
		watcher_stop(decoder->watcher);
	while (is_started && !drain_records())
		;
	if (is_started) {
		drain_tick();
		emit_end(decoder_finish(decoder));
	}
	loss_redirect(NULL, NULL);
	watcher_free(decoder->watcher);
	decoder_free(decoder);
	sideband_close();
	drain_close();
	kernel_unload();
	close_descriptor(&epoll);
}
