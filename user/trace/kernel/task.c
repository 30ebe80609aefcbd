// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/task.h"

#include <bpf/bpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "trace/kernel/kernel.h"

#define SAMPLE_PERIOD_NS 100000

static const uint32_t only_entry = 0;

int task_look(int folder, struct task_look *look)
{
	uint64_t fd = folder;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &fd, .ctx_size_in = sizeof(fd));
	int err = bpf_prog_test_run_opts(kernel_program("look_at_task"), &run);

	if (!err && !run.retval)
		return -ESRCH;
	return err ?: bpf_map_lookup_elem(kernel_map("task_look"), &only_entry, look);
}

static int open_event(struct perf_event_attr attributes, pid_t tid)
{
	int fd;

	attributes.size = sizeof(attributes);
	attributes.disabled = 1;
	fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int close_after_failure(int fd)
{
	int err = -errno;

	close(fd);
	return err;
}

int task_begin_sample(pid_t tid, enum snapshot_trigger trigger)
{
	const struct task_look wish = { .wants_sample = true, .trigger = trigger };
	const struct perf_event_attr timer = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = SAMPLE_PERIOD_NS,
	};
	int fd = open_event(timer, tid);

	if (fd >= 0 && (bpf_map_update_elem(kernel_map("task_look"), &only_entry, &wish, BPF_ANY) ||
			ioctl(fd, PERF_EVENT_IOC_SET_BPF, kernel_program("sample_task")) ||
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
		return close_after_failure(fd);
	return fd;
}

bool task_end_sample(int sample)
{
	struct task_look look;

	/* Unlike closing it, this takes effect even if a child of ours holds a copy. */
	ioctl(sample, PERF_EVENT_IOC_DISABLE, 0);
	close(sample);
	return !bpf_map_lookup_elem(kernel_map("task_look"), &only_entry, &look) &&
	       !look.wants_sample;
}

int task_watch(pid_t tid, uint64_t address)
{
	const struct perf_event_attr breakpoint = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = sizeof(long),
		.sample_period = 1,
		.exclude_kernel = 1,
	};
	int fd = open_event(breakpoint, tid);

	return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) ? close_after_failure(fd) : fd;
}

bool task_has_passed(int watch)
{
	uint64_t hits = 0;

	/* What cannot be read proves no stall. */
	return read(watch, &hits, sizeof(hits)) != sizeof(hits) || hits;
}
