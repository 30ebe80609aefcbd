// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/decoder.h"

#include "trace/decode/emit.h"
#include "trace/decode/ending.h"
#include "trace/decode/frames.h"
#include "trace/decode/snapshot.h"
#include "trace/decode/stall.h"
#include "trace/plug/plug.h"

#define FLUSH_INTERVAL (200 * NS_PER_MS)

struct known_plan {
	uint32_t library;
	uint64_t obsolete_at;
	struct plan plan;
	UT_hash_handle hh;
};

static void decode_thread(const struct hit *hit)
{
	const struct thread_record *record = (const void *)hit->record;
	struct event *event;

	if (record->trigger == TRIGGER_SAMPLE) {
		stall_note_sample(hit);
		return;
	}
	event = snapshot_event(hit, frames_unwind(hit), record->trigger, record->state);
	if (record->trigger == TRIGGER_STALL && stall_duration(hit))
		value_add_uint(&event->fields, "stalled_ns", stall_duration(hit));
	emit(event);
}

/* A record that no probe has made has no library, and so needs no plan. */
static void decode_runtime(struct hit *hit)
{
	const struct record *record = hit->record;
	struct known_plan *known;

	HASH_FIND_INT(hit->process->decoder->plans, &record->library, known);
	if (record->library && !known) {
		emit_lost("state", record->kind != RECORD_BLOB);
		return;
	}
	if (known) {
		hit->process->first_hit_at = hit->process->first_hit_at ?: record->time;
		hit->process->runtimes_hit |= 1 << record->runtime;
	}
	hit->plan = known ? &known->plan : NULL;
	hit->state = decoder_process_state(hit->process, record->runtime);
	runtimes[record->runtime]->decode(hit);
}

static void decode(struct decoder_process *process, const struct record *record)
{
	struct hit hit = { record, process, .blobs = blobs_of(process->blobs, record) };

	if (record->kind == RECORD_FAULT || record->kind == RECORD_ENDING)
		ending_decode(&hit);
	else if (record->kind == RECORD_THREAD)
		decode_thread(&hit);
	else
		decode_runtime(&hit);
	/* Several records of one hit share its stack, and nothing else. */
	if (hit.blobs && record->kind != RECORD_BLOB)
		hit.blobs->slots[BLOB_TEXT].size = hit.blobs->slots[BLOB_DATA].size = 0;
}

void decoder_handle_records(struct decoder *decoder, struct parcel *parcel)
{
	const uint64_t *end = parcel->data + parcel->size / sizeof(*end);
	struct decoder_process *process = NULL;

	for (const uint64_t *at = parcel->data; at < end; at += 1 + howmany(*at, sizeof(*at))) {
		const struct record *record = (const void *)(at + 1);
		const struct blob_record *blob = (const void *)record;

		if (record->kind == RECORD_EXIT) {
			decoder_processes_exit(decoder, (const void *)record);
			process = NULL;
			continue;
		}
		if (!process || process->traced->pid != (pid_t)record->pid ||
		    record->kind == RECORD_PROCESS)
			process = decoder_process_find(decoder, record);
		if (!process)
			continue;
		if (record->kind == RECORD_PROCESS)
			decoder_process_introduce(process, (const void *)record);
		else if (record->kind == RECORD_BLOB && blob->slot != BLOB_STREAM)
			blobs_add(&process->blobs, blob);
		else
			decode(process, record);
	}
}

void decoder_post(struct decoder *decoder, parcel_fn *handle, const void *data, size_t size)
{
	struct parcel *parcel = parcel_new(handle, size);

	memcpy(parcel->data, data, size);
	decoder_put(decoder, parcel);
}

static void drop_plans_before(struct decoder *decoder, uint64_t time)
{
	struct known_plan *known, *next;

	HASH_ITER(hh, decoder->plans, known, next) {
		if (known->obsolete_at > time)
			continue;
		HASH_DEL(decoder->plans, known);
		free(known);
	}
}

static void handle_tick(struct decoder *decoder, struct parcel *parcel)
{
	const struct tick *tick = (const void *)parcel->data, *last = &decoder->last_tick;

	frames_release_files(decoder->frames);
	decoder_processes_tick(decoder, tick->time);
	stall_tick(decoder, tick->time);
	drop_plans_before(decoder, tick->time);
	emit_lost("ring", tick->losses[LOSS_RING] - last->losses[LOSS_RING]);
	emit_lost("state", tick->losses[LOSS_STATE] - last->losses[LOSS_STATE]);
	emit_lost("mappings", tick->lost_notices - last->lost_notices);
	decoder->last_tick = *tick;
}

void decoder_post_tick(struct decoder *decoder, const struct tick *tick)
{
	decoder_post(decoder, handle_tick, tick, sizeof(*tick));
}

static void handle_event(struct decoder *decoder __maybe_unused, struct parcel *parcel)
{
	struct event *event;

	memcpy(&event, parcel->data, parcel->size);
	event->mono_ns = emit_not_before_start(event->mono_ns);
	emit(event);
}

void decoder_post_event(struct decoder *decoder, struct event *event)
{
	decoder_post(decoder, handle_event, &event, sizeof(struct event *));
}

static void handle_found_process(struct decoder *decoder, struct parcel *parcel)
{
	struct traced_process *traced = *(struct traced_process **)parcel->data;

	decoder_process_found(decoder, traced);
	LOCK_PROCESSES();

	process_put(traced);
}

void decoder_found_process(struct decoder *decoder, struct traced_process *traced)
{
	decoder_process_follow(traced->pid);
	decoder_post(decoder, handle_found_process,
		     &(struct traced_process *){ process_get(traced) }, sizeof(traced));
}

static void handle_take_stacks(struct decoder *decoder, struct parcel *parcel)
{
	for (struct decoder_process *process = decoder->processes; process; process = process->next)
		snapshot_request(process, TRIGGER_REQUEST);
	snapshot_notify(decoder, *(int *)parcel->data);
}

void decoder_take_stacks(struct decoder *decoder, int eventfd)
{
	decoder_post(decoder, handle_take_stacks, &eventfd, sizeof(eventfd));
}

static void handle_plan(struct decoder *decoder, struct parcel *parcel)
{
	const struct known_plan *posted = (const void *)parcel->data;
	struct known_plan *known;

	HASH_FIND_INT(decoder->plans, &posted->library, known);
	if (known) {
		known->obsolete_at = posted->obsolete_at;
		return;
	}
	known = xcopy(posted, sizeof(*known));
	HASH_ADD_INT(decoder->plans, library, known);
}

void decoder_learn_plan(struct decoder *decoder, uint32_t library, const struct plan *plan)
{
	struct parcel *parcel = parcel_new(handle_plan, sizeof(struct known_plan));
	struct known_plan *known = (void *)parcel->data;

	known->library = library;
	known->obsolete_at = plan ? FOREVER : now_ns();
	if (plan)
		known->plan = *plan;
	decoder_put(decoder, parcel);
}

static void *run(void *argument)
{
	struct decoder *decoder = argument;
	uint64_t flushed_at = 0;

	for (;;) {
		struct parcel *parcel = queue_take(&decoder->queue, false);

		/* With a long queue, the next tick is far behind. */
		if (!parcel || now_ns() - flushed_at > FLUSH_INTERVAL) {
			emit_flush();
			flushed_at = now_ns();
		}
		parcel = parcel ?: queue_take(&decoder->queue, true);
		if (!parcel->handle) {
			free(parcel);
			return NULL;
		}
		parcel->handle(decoder, parcel);
		free(parcel);
	}
}

void decoder_catch_up(struct decoder *decoder)
{
	for (struct parcel *parcel; (parcel = queue_take(&decoder->queue, false)); free(parcel))
		parcel->handle(decoder, parcel);
}

struct decoder *decoder_new(void)
{
	struct decoder *decoder = xzalloc(sizeof(*decoder));

	*decoder = (struct decoder){ .queue = QUEUE_INITIALIZER };
	decoder->frames = frames_new(&decoder->inspector);
	return decoder;
}

int decoder_start(struct decoder *decoder)
{
	return start_thread(&decoder->thread, "decoder", run, decoder);
}

static void begin_finishing(struct decoder *decoder, struct parcel *parcel __maybe_unused)
{
	decoder->is_finishing = true;
	snapshot_stop(decoder);
}

uint64_t decoder_finish(struct decoder *decoder)
{
	uint64_t total;

	decoder_put(decoder, parcel_new(begin_finishing, 0));
	decoder_put(decoder, parcel_new(NULL, 0));
	pthread_join(decoder->thread, NULL);
	/*
	 * The last snapshot may have come meanwhile, and the departures may have losses to admit.
	 */
	decoder_catch_up(decoder);
	total = decoder_processes_end(decoder);
	decoder_catch_up(decoder);
	return total;
}

void decoder_free(struct decoder *decoder)
{
	for (struct parcel *parcel; (parcel = queue_take(&decoder->queue, false));) {
		if (parcel->handle == handle_event)
			event_free(*(struct event **)parcel->data);
		free(parcel);
	}
	drop_plans_before(decoder, FOREVER);
	frames_free(decoder->frames);
	inspector_stop(&decoder->inspector);
	/* A snapshot that is stuck in a read would use it on waking. */
	if (!decoder->snapshots)
		free(decoder);
}
