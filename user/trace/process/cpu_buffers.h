/* SPDX-License-Identifier: BSD-2-Clause */
/* A perf event with a buffer of notices, on each CPU that is online. */
#pragma once

#include <linux/perf_event.h>

#include "base/base.h"

struct cpu_buffers {
	struct perf_event_attr attributes;
	size_t size;
	bool is_overwritten; /* and so never needs emptying */
	int epoll;
	int count; /* 0 while it is closed */
	struct cpu_buffer {
		int fd;
		struct perf_event_mmap_page *page; /* NULL if the CPU has none */
	} * cpus;
};

/*
 * Opens the event where a CPU has none that runs: a CPU that goes offline loses its event for
 * good. Returns how many it has opened, or a negative errno.
 */
int cpu_buffers_open(struct cpu_buffers *buffers);
void cpu_buffers_pause(const struct cpu_buffers *buffers, bool pause);
void cpu_buffers_close(struct cpu_buffers *buffers);
