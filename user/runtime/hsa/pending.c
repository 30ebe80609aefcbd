// SPDX-License-Identifier: BSD-2-Clause
/* Keeps a code object's bytes from its load call until its executable is frozen. */
#include "runtime/hsa/hsa.h"

/* Of one process. Each holds a descriptor. */
#define PENDING_MAX 1024

static void remove_pending(struct hsa_state *state, struct pending_load *load)
{
	memmove(load, load + 1,
		(state->pending.items + --state->pending.count - load) * sizeof(*load));
}

void hsa_free_load(struct pending_load *load)
{
	if (load->file)
		close_descriptor(&load->file->fd);
	free(load->file);
	spool_free(load->bytes);
	free(load->header);
}

static void discard(struct hsa_state *state, struct pending_load *load)
{
	hsa_free_load(load);
	remove_pending(state, load);
}

void hsa_note_load(const struct hit *hit)
{
	const struct hsa_load_record *record = (const void *)hit->record;
	bool is_late = hit->record->kind == HSA_RECORD_UNSEEN_LOAD;
	uint8_t agent = is_late ? 0 : hsa_shape_of(&hsa_functions[hit->record->op]).agent;
	struct hsa_state *state = hit->state;
	struct spool *bytes = hsa_take_partial(state, hit->record, record->call.duration);
	struct pending_load *load;
	struct code_header header;
	const void *start;
	size_t size;

	if (bytes && (record->call.status || bytes->size != record->size)) {
		spool_free(bytes);
		bytes = NULL;
	}
	if (record->call.status)
		return;
	if (state->pending.count == PENDING_MAX)
		discard(state, state->pending.items);
	load = vec_add(&state->pending);
	*load = (struct pending_load){
		.executable = record->call.args[0],
		.agent = agent ? record->call.args[agent - 1] : 0,
		.address = record->address,
		.size = record->size,
		.duration = record->call.duration,
		.is_late = is_late,
		.bytes = bytes,
	};
	copy_string(load->uri, record->uri);
	start = hit_blob(hit, BLOB_DATA, &size);
	if (!bytes && start && starts_with(load->uri, "file://"))
		hsa_hold_mapped_file(hit, load, start, size);
	if (!bytes && start && !code_header_read(hit_inspector(hit), -1, start, size, &header))
		load->header = xcopy(&header, sizeof(header));
}

static bool fits(const struct pending_load *load, const char *uri)
{
	__auto_free char *range = xformat("#offset=%#jx&", (uintmax_t)load->address);

	if (!uri)
		return true;
	if (strstr(load->uri, "://"))
		return !strncmp(load->uri, uri, sizeof(load->uri) - 1);
	/* A load by handle has no reader to name it. */
	return starts_with(uri, "file://") || strstr(uri, range);
}

bool hsa_take_pending(struct hsa_state *state, uint64_t executable, const char *uri,
		      struct pending_load *taken)
{
	/* The loader lists an executable's objects in the order of their loads. */
	vec_for_each(load, &state->pending) {
		/* Without return probes, no freeze says which executable it is of. */
		if ((load->executable != executable && (executable || !*load->uri)) ||
		    !fits(load, uri))
			continue;
		*taken = *load;
		remove_pending(state, load);
		return true;
	}
	return false;
}

void hsa_drop_pending(struct hsa_state *state, uint64_t executable)
{
	for (size_t i = state->pending.count; i--;)
		if (state->pending.items[i].executable == executable)
			discard(state, &state->pending.items[i]);
}

void hsa_drop_all_pending(struct hsa_state *state)
{
	vec_for_each(load, &state->pending)
		hsa_free_load(load);
	free(state->pending.items);
}
