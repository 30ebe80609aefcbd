/* SPDX-License-Identifier: BSD-2-Clause */
/* The thread that turns records into events. */
#pragma once

#include "event/event.h"
#include "trace/decode/queue.h"
#include "trace/watch/watcher.h"

/* What the thread that drains the ring knows at one moment. */
struct tick {
	uint64_t time; /* all records from before it are in the queue */
	uint64_t losses[LOSS_KINDS], lost_notices; /* totals */
};

/* Other threads use only the queue. */
struct decoder {
	struct queue queue;
	pthread_t thread;
	struct watcher *watcher; /* NULL when there is none to wait for */
	struct inspector inspector;
	struct frames *frames;
	struct known_plan *plans;
	struct decoder_process *processes;
	struct snapshots *snapshots; /* NULL until the first is taken */
	struct watched_job *watched_jobs;
	uint64_t stall_ns; /* 0 if stalls are not looked for */
	bool is_finishing;
	uint64_t process_total, swept_at;
	struct tick last_tick;
};

struct decoder *decoder_new(void);
int decoder_start(struct decoder *decoder);
/* Does what is queued on the calling thread. The decoder's own must not be running. */
void decoder_catch_up(struct decoder *decoder);
/* Decodes what is queued, and lets go of all processes. Returns how many mapped a runtime. */
uint64_t decoder_finish(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

/* For a parcel of records, each behind its size as a word and padded to whole words. */
parcel_fn decoder_handle_records;

/* Any thread may call these, which only queue work. */

static inline void decoder_put(struct decoder *decoder, struct parcel *parcel)
{
	queue_put(&decoder->queue, parcel);
}

/* Has @handle called with a copy of @data. */
void decoder_post(struct decoder *decoder, parcel_fn *handle, const void *data, size_t size);
void decoder_post_tick(struct decoder *decoder, const struct tick *tick);
void decoder_post_event(struct decoder *decoder, struct event *event);
/* The watcher has seen it map a runtime. This one needs the process lock. */
void decoder_found_process(struct decoder *decoder, struct traced_process *traced);
/* Takes the stacks of all processes that it knows, and then writes to @eventfd. */
void decoder_take_stacks(struct decoder *decoder, int eventfd);
/* Says what the records of this library come from, or with NULL that there will be no more. */
void decoder_learn_plan(struct decoder *decoder, uint32_t library, const struct plan *plan);
