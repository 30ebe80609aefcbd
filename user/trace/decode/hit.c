// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/hit.h"

#include "trace/watch/watcher.h"

const void *hit_blob(const struct hit *hit, enum blob_slot slot, size_t *size)
{
	*size = hit->blobs ? hit->blobs->slots[slot].size : 0;
	return *size ? hit->blobs->slots[slot].data : NULL;
}

const char *hit_text(const struct hit *hit)
{
	size_t size;

	return hit_blob(hit, BLOB_TEXT, &size) ? buf_string(&hit->blobs->slots[BLOB_TEXT]) : NULL;
}

void hit_probe(const struct hit *hit, uint64_t address, const char *name, struct site site)
{
	struct callback_site probe = { .site = site };
	LOCK_PROCESSES();

	copy_string(probe.name, name);
	probe.site.runtime = hit->record->runtime;
	watcher_probe(hit->process->decoder->watcher, hit->process->traced, address,
		      hit->record->time, hit->record->library, &probe);
}

bool hit_lacked_probe(const struct hit *hit, uint64_t time)
{
	LOCK_PROCESSES();

	return !watcher_had_probed(hit->process->decoder->watcher, hit->process->traced, time);
}

uint64_t hit_file_offset(const struct hit *hit, uint64_t address)
{
	LOCK_PROCESSES();
	const struct mapping *mapping =
		process_mapping_at(hit->process->traced, address, hit->record->time);

	return mapping ? address - mapping->start + mapping->offset : 0;
}
