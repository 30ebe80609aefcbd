/* SPDX-License-Identifier: BSD-2-Clause */
/* A run of the tracer, from loading BPF to the `end` event. See docs/architecture.md. */
#pragma once

#include "trace/process/targets.h"
#include "trace/watch/watcher.h"

struct tracer_options {
	enum trace_mode mode;
	const pid_t *pids;
	size_t pid_count;
	const char *cgroup; /* or NULL */
	uint32_t slurm_job; /* or 0 */
	uint64_t stall_ns; /* or 0 */
	struct settings settings;
	struct watcher_options watcher;
};

/* Each logs the cause of a failure, and returns a negative errno. */

/* Whether we have the rights and the kernel to trace. It may fork, so call it before any thread. */
int tracer_check(void);
/* Puts the probes in place and emits `start`. tracer_close() must follow, even after a failure. */
int tracer_open(const struct tracer_options *options);
int tracer_start(void);

enum tracer_result {
	TRACER_READABLE,
	TRACER_DEADLINE,
	TRACER_NO_TARGETS
};

/* Traces until @fd is readable, until @deadline, or until no target is left. */
enum tracer_result tracer_run(int fd, uint64_t deadline);
/* Has the stack of each thread taken, of all that map a runtime. Then it writes to @eventfd. */
void tracer_take_stacks(int eventfd);
/* After tracer_start(), this emits all that is still on its way, and then `end`. */
void tracer_close(void);
