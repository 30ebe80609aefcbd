// SPDX-License-Identifier: BSD-2-Clause
/*
 * Completes the bytes of a frozen object. For a large one that is a chore, and the process's later
 * HSA events wait behind it to stay in order. No other event waits.
 */
#include <utlist.h>

#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

/* Anything smaller takes some milliseconds. */
#define LARGE_OBJECT (4 * MIB)
#define BACKLOG_MAX 4096

struct frozen_load {
	struct frozen_object frozen;
	char *uri;
	struct record head;
	struct fs_context fs;
	int memory; /* /proc/PID/mem, if it has to be fetched; otherwise -1 */
	bool needs_fetching;
	struct chore chore;
};

struct waiting_event {
	struct event *event;
	struct frozen_load *load; /* if it is an hsa.load that has yet to be filled in */
	struct waiting_event *prev, *next;
};

static void complete_bytes(struct frozen_load *load, struct inspector *inspector)
{
	struct pending_load *source = &load->frozen.load;
	struct fetcher fetcher = { inspector, &load->fs, load->memory };

	/* Only now, so as not to compete with the loader for memory. */
	hsa_copy_held_file(source);
	/* The ring may have been full, and what is fetched is checked against the image. */
	if (load->needs_fetching && (!source->bytes || source->is_late))
		hsa_fetch_object(&fetcher, &load->frozen);
	if (source->bytes)
		spool_name(source->bytes);
}

static void complete_large_object(struct chore *chore)
{
	struct inspector inspector = {};

	complete_bytes(container_of(chore, struct frozen_load, chore), &inspector);
	inspector_stop(&inspector);
}

static void finish_load(struct decoder_process *process, struct hsa_state *state,
			struct waiting_event *waiting)
{
	struct frozen_load *load = waiting->load;

	chore_finish(&load->chore);
	hsa_emit_load(&(struct hit){ &load->head, .process = process, .state = state },
		      waiting->event, &load->frozen);
	hsa_free_load(&load->frozen.load);
	close_descriptor(&load->memory);
	free(load->uri);
	free(load);
}

void hsa_work_off(struct decoder_process *process, struct hsa_state *state, bool wait)
{
	for (struct waiting_event *first; (first = state->backlog);) {
		if (first->load && first->load->chore.is_running && !wait &&
		    state->backlog_count < BACKLOG_MAX)
			return;
		if (first->load)
			finish_load(process, state, first);
		else
			emit(first->event);
		DL_DELETE(state->backlog, first);
		state->backlog_count--;
		free(first);
	}
}

static void append(const struct hit *hit, struct event *event, struct frozen_load *load)
{
	struct waiting_event *waiting = xzalloc(sizeof(*waiting));
	struct hsa_state *state = hit->state;

	*waiting = (struct waiting_event){ event, .load = load };
	DL_APPEND(state->backlog, waiting);
	state->backlog_count++;
	hsa_work_off(hit->process, state, false);
}

void hsa_emit(const struct hit *hit, struct event *event)
{
	if (((const struct hsa_state *)hit->state)->backlog)
		append(hit, event, NULL);
	else
		emit(event);
}

void hsa_queue_load(const struct hit *hit, const struct frozen_object *frozen)
{
	struct frozen_load *load = xzalloc(sizeof(*load));
	const struct pending_load *source = &frozen->load;
	struct event *event = hit_event(hit, "hsa.load");

	frames_add_stack(event, frames_unwind(hit));
	load->frozen = *frozen;
	load->frozen.uri = load->uri = frozen->uri ? xstring(frozen->uri) : NULL;
	load->head = *hit->record;
	load->fs = hit->process->fs;
	load->needs_fetching = !frozen->is_existing && (!source->bytes || source->is_late) &&
			       source->size <= kernel_settings()->max_object_size;
	load->memory = load->needs_fetching ? hsa_open_memory((pid_t)hit->record->pid) : -1;
	if (MAX(source->size, source->bytes ? source->bytes->size : 0) >= LARGE_OBJECT)
		chore_start(&load->chore, complete_large_object);
	else
		complete_bytes(load, hit_inspector(hit));
	append(hit, event, load);
}
