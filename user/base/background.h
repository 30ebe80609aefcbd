/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs what only waits, such as closing a BPF link, on threads of its own. */
#pragma once

#include "base/base.h"

/* Returns at once, unless very many are running already. */
void background_run(void (*work)(void *argument), void *argument);
/* Never waits, and returns false if there is no thread to be had. */
bool background_start(void (*work)(void *argument), void *argument);
/* Waits until none is running, or until none has ended for some seconds. */
void background_wait(void);
/* The same for at most @duration. Returns whether the wait is over. */
bool background_wait_for(uint64_t duration);

static inline struct timespec timespec_of(uint64_t time)
{
	return (struct timespec){ (time_t)(time / NS_PER_S), (long)(time % NS_PER_S) };
}

/* Returns false once now_ns() has reached @deadline. */
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline)
{
	struct timespec end = timespec_of(deadline);

	return !pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &end);
}
