// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/hsa/chore.h"

#define THREADS_MAX 32

static _Atomic int threads;

static void *run(void *argument)
{
	struct chore *chore = argument;

	chore->work(chore);
	threads--;
	chore->is_running = false;
	return NULL;
}

void chore_start(struct chore *chore, void (*work)(struct chore *chore))
{
	chore->work = work;
	chore->is_running = true;
	chore->has_thread =
		++threads <= THREADS_MAX && !start_thread(&chore->thread, "copier", run, chore);
	if (!chore->has_thread)
		run(chore);
}

void chore_finish(struct chore *chore)
{
	if (chore->has_thread)
		pthread_join(chore->thread, NULL);
	chore->has_thread = false;
}
