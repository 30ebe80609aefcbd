// SPDX-License-Identifier: BSD-2-Clause
/* The code objects that a process has loaded, and the events of their coming and going. */
#include "runtime/hsa/hsa.h"

/* Of one process. */
#define LOADED_MAX 65536

static void unload(const struct hit *hit, struct loaded_object *loaded, const char *cause)
{
	struct hsa_state *state = hit->state;
	struct event *event;

	if (cause) {
		event = hit_event(hit, "hsa.unload");
		value_add_string(&event->fields, "uri", *loaded->uri ? loaded->uri : NULL);
		value_add_address(&event->fields, "base", loaded->base);
		value_add_string(&event->fields, "cause", cause);
		hsa_emit(hit, event);
	}
	HASH_DEL(state->loaded, loaded);
	free(loaded);
}

void hsa_unload_all(const struct hit *hit, const char *cause)
{
	struct loaded_object *loaded, *next;

	HASH_ITER(hh, ((struct hsa_state *)hit->state)->loaded, loaded, next)
		unload(hit, loaded, cause);
}

static struct loaded_object *find_loaded(const struct hsa_state *state, uint64_t node)
{
	struct loaded_object *loaded;

	HASH_FIND(hh, state->loaded, &node, sizeof(node), loaded);
	return loaded;
}

void hsa_note_removed(const struct hit *hit)
{
	const struct hsa_list_record *record = (const void *)hit->record;
	bool by_executable = record->head.kind == HSA_RECORD_DESTROYED;
	struct hsa_state *state = hit->state;
	struct loaded_object *loaded, *next;
	size_t size;
	const uint64_t *remaining = hit_blob(hit, BLOB_DATA, &size);

	if (record->executable)
		hsa_drop_pending(state, record->executable);
	/* Part of the list was lost. The next whole one, or the exit, makes up for it. */
	if (size != record->remaining * sizeof(*remaining))
		return;
	for (size_t i = 0; i < record->remaining; i++) {
		loaded = find_loaded(state, remaining[i]);
		if (loaded)
			loaded->listed_at = record->head.time;
	}
	HASH_ITER(hh, state->loaded, loaded, next)
		if (by_executable ? loaded->executable == record->executable :
				    loaded->listed_at < record->head.time)
			unload(hit, loaded, "destroy");
}

static void remember(const struct hit *hit, const struct frozen_object *frozen)
{
	const char *uri = frozen->uri ?: "";
	struct hsa_state *state = hit->state;
	struct loaded_object *loaded;

	if (HASH_COUNT(state->loaded) >= LOADED_MAX) {
		loss_admit(
			"object", (pid_t)hit->record->pid,
			"process %u has more than %d code objects; the unloading of %s will be missed",
			hit->record->pid, LOADED_MAX, uri);
		return;
	}
	loaded = xzalloc(sizeof(*loaded) + strlen(uri) + 1);
	*loaded = (struct loaded_object){ frozen->node, frozen->delta, frozen->delta,
					  .executable = frozen->load.executable,
					  .listed_at = hit->record->time };
	memcpy(loaded->uri, uri, strlen(uri) + 1);
	HASH_ADD(hh, state->loaded, node, sizeof(loaded->node), loaded);
}

void hsa_complete_loaded(struct hsa_state *state, const struct frozen_object *frozen,
			 const struct code_header *header, const char *stored)
{
	struct loaded_object *loaded = find_loaded(state, frozen->node);

	if (!loaded || loaded->delta != frozen->delta || !header)
		return;
	loaded->base = loaded->delta + header->start;
	loaded->size = header->size;
	copy_string(loaded->object, stored ?: "");
}

const struct loaded_object *hsa_loaded_at(const struct hsa_state *state, uint64_t address)
{
	const struct loaded_object *loaded = state->loaded;

	while (loaded && address - loaded->base >= loaded->size)
		loaded = loaded->hh.next;
	return loaded;
}

void hsa_report_load(const struct hit *hit, struct frozen_object *frozen)
{
	struct loaded_object *known = find_loaded(hit->state, frozen->node);

	/*
	 * A load while the probes were being placed is seen both by them and by the scan of what
	 * exists.
	 */
	if (known && known->delta == frozen->delta &&
	    (frozen->is_existing || known->listed_at >= hit->record->time)) {
		known->executable = known->executable ?: frozen->load.executable;
		hsa_free_load(&frozen->load);
		return;
	}
	if (known)
		unload(hit, known, "destroy");
	remember(hit, frozen);
	hsa_queue_load(hit, frozen);
}

void hsa_note_added(const struct hit *hit)
{
	const struct hsa_list_record *record = (const void *)hit->record;
	struct frozen_object frozen = { record->node, record->delta, .uri = hit_text(hit) };

	hsa_take_pending(hit->state, record->executable, frozen.uri, &frozen.load);
	frozen.load.executable = record->executable;
	hsa_report_load(hit, &frozen);
}
