// SPDX-License-Identifier: BSD-2-Clause
#include "base/background.h"

#define THREADS_MAX 256
#define STACK_SIZE (256 * KIB)
/* What has not ended by then waits for a file system that does not answer. */
#define PATIENCE (5 * NS_PER_S)

struct task {
	void (*work)(void *argument);
	void *argument;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static int running;
static uint64_t changed_at;

static void count(int change)
{
	pthread_mutex_lock(&lock);
	running += change;
	changed_at = now_ns();
	pthread_cond_broadcast(&finished);
	pthread_mutex_unlock(&lock);
}

static void *run(void *argument)
{
	struct task task = *(struct task *)argument;

	free(argument);
	task.work(task.argument);
	count(-1);
	return NULL;
}

bool background_start(void (*work)(void *argument), void *argument)
{
	struct task *task = xcopy(&(struct task){ work, argument }, sizeof(*task));
	pthread_attr_t attributes;
	pthread_t thread;
	int err;

	count(1);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	err = pthread_create(&thread, &attributes, run, task);
	pthread_attr_destroy(&attributes);
	if (err) {
		count(-1);
		free(task);
	}
	return !err;
}

void background_run(void (*work)(void *argument), void *argument)
{
	pthread_mutex_lock(&lock);
	while (running >= THREADS_MAX && wait_until(&finished, &lock, changed_at + PATIENCE))
		;
	pthread_mutex_unlock(&lock);
	if (!background_start(work, argument))
		work(argument);
}

bool background_wait_for(uint64_t duration)
{
	uint64_t end = now_ns() + duration;
	bool is_over;

	pthread_mutex_lock(&lock);
	while (running && wait_until(&finished, &lock, MIN(end, changed_at + PATIENCE)))
		;
	is_over = !running || now_ns() >= changed_at + PATIENCE;
	pthread_mutex_unlock(&lock);
	return is_over;
}

void background_wait(void)
{
	while (!background_wait_for(PATIENCE))
		;
}
