/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks at a thread that lives on. Nothing here stops it, signals it or changes its memory. */
#pragma once

#include "base/base.h"
#include "ending_records.h"

/* One thread at a time may use these three. */

/* @folder is the thread's in /proc. Returns -ESRCH once it is gone. */
int task_look(int folder, struct task_look *look);
/*
 * Has the thread send its own stack as a RECORD_THREAD, when it has next run for a moment. Returns
 * a descriptor for task_end_sample(), or a negative errno.
 */
int task_begin_sample(pid_t tid, enum snapshot_trigger trigger);
/* Returns whether the stack was sent. */
bool task_end_sample(int sample);

/* Sets a hardware breakpoint that fires once. Returns a descriptor or a negative errno. */
int task_watch(pid_t tid, uint64_t address);
bool task_has_passed(int watch);
