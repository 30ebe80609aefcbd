// SPDX-License-Identifier: BSD-2-Clause
#include "input/pipeline.h"

#include <malloc.h>
#include <sched.h>

/* With more, the thread that takes the events cannot keep up. */
#define MAX_WORKERS 6
#define SLOTS_A_THREAD 4
/* A tree can be 24 times as large as its line, so only one long line is parsed at a time. */
#define LONG_BATCH (512 * KIB)

struct slot {
	struct batch batch;
	bool is_ready, is_parsed;
};

/* Batches are numbered as they are filled, and go round the slots. */
struct pipeline {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct splitter splitter; /* belongs to the thread that has set is_filling */
	bool is_filling, has_ended, is_taken;
	size_t filled, done;
	size_t slot_count, worker_count;
	pthread_t workers[MAX_WORKERS];
	struct slot slots[];
};

/* With the lock, fills and parses one more batch. Returns false if that is not possible now. */
static bool produce(struct pipeline *pipeline)
{
	struct slot *slot = &pipeline->slots[pipeline->filled % pipeline->slot_count];
	bool has_batch;

	if (pipeline->is_filling || pipeline->has_ended ||
	    pipeline->filled - pipeline->done == pipeline->slot_count)
		return false;
	pipeline->is_filling = true;
	pthread_mutex_unlock(&pipeline->lock);
	has_batch = batch_fill(&slot->batch, &pipeline->splitter);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->is_filling = false;
	pipeline->has_ended |= !has_batch;
	pipeline->filled += has_batch;
	pthread_cond_broadcast(&pipeline->changed);

	slot->is_parsed = has_batch && slot->batch.text.size < LONG_BATCH;
	if (slot->is_parsed) {
		pthread_mutex_unlock(&pipeline->lock);
		batch_parse(&slot->batch);
		pthread_mutex_lock(&pipeline->lock);
	}
	slot->is_ready = has_batch;
	pthread_cond_broadcast(&pipeline->changed);
	return true;
}

static void *work(void *argument)
{
	struct pipeline *pipeline = argument;

	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->has_ended)
		if (!produce(pipeline))
			pthread_cond_wait(&pipeline->changed, &pipeline->lock);
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

/* A worker that waits for a pipe could not be stopped. */
static size_t workers_for(const struct recordings *recordings)
{
	cpu_set_t cpus;

	if (recordings->has_pipe || (recordings->bytes < MIB && !recordings->has_compressed))
		return 0;
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS :
							   MIN(CPU_COUNT(&cpus) - 1, MAX_WORKERS);
}

struct pipeline *pipeline_start(const struct recordings *recordings)
{
	size_t workers = workers_for(recordings);
	size_t slots = workers ? SLOTS_A_THREAD * (workers + 1) : 1;
	struct pipeline *pipeline = xzalloc(sizeof(*pipeline) + slots * sizeof(struct slot));

	pthread_mutex_init(&pipeline->lock, NULL);
	pthread_cond_init(&pipeline->changed, NULL);
	pipeline->splitter.recordings = recordings;
	pipeline->slot_count = slots;
	/* Login nodes limit address space, of which each further heap would take 64 MiB. */
	mallopt(M_ARENA_MAX, 1);
	/* They limit threads too, and the caller can do all the work. */
	while (pipeline->worker_count < workers &&
	       !pthread_create(&pipeline->workers[pipeline->worker_count], NULL, work, pipeline))
		pipeline->worker_count++;
	return pipeline;
}

const struct batch *pipeline_next(struct pipeline *pipeline)
{
	struct slot *slot;

	pthread_mutex_lock(&pipeline->lock);
	if (pipeline->is_taken) {
		slot = &pipeline->slots[pipeline->done++ % pipeline->slot_count];
		slot->is_ready = false;
		batch_empty(&slot->batch);
		pthread_cond_broadcast(&pipeline->changed);
	}
	slot = &pipeline->slots[pipeline->done % pipeline->slot_count];
	while (!slot->is_ready && !(pipeline->has_ended && pipeline->done == pipeline->filled))
		if (!produce(pipeline))
			pthread_cond_wait(&pipeline->changed, &pipeline->lock);
	pipeline->is_taken = slot->is_ready;
	pthread_mutex_unlock(&pipeline->lock);
	if (!pipeline->is_taken)
		return NULL;
	if (!slot->is_parsed)
		batch_parse(&slot->batch);
	return &slot->batch;
}

void pipeline_stop(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pthread_mutex_lock(&pipeline->lock);
	pipeline->has_ended = true;
	pthread_cond_broadcast(&pipeline->changed);
	pthread_mutex_unlock(&pipeline->lock);
	for (size_t i = 0; i < pipeline->worker_count; i++)
		pthread_join(pipeline->workers[i], NULL);
	for (size_t i = 0; i < pipeline->slot_count; i++)
		batch_free(&pipeline->slots[i].batch);
	splitter_free(&pipeline->splitter);
	free(pipeline);
}
