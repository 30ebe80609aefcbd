// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/blobs.h"

void blobs_add(struct blobs **table, const struct blob_record *record)
{
	pid_t tid = (pid_t)record->head.tid;
	struct blobs *blobs;
	struct buf *slot;

	HASH_FIND_INT(*table, &tid, blobs);
	if (!blobs) {
		blobs = xzalloc(sizeof(*blobs));
		blobs->tid = tid;
		HASH_ADD_INT(*table, tid, blobs);
	}
	for (int i = 0; i < BLOB_SLOTS && blobs->time != record->head.time; i++)
		blobs->slots[i].size = 0;
	blobs->time = record->head.time;
	if (record->offset + record->size > BLOB_SIZE_MAX)
		return;
	slot = &blobs->slots[record->slot];
	if (slot->size < record->offset + record->size) {
		size_t more = record->offset + record->size - slot->size;

		memset(buf_room(slot, more), 0, more);
		slot->size += more;
	}
	if (record->size)
		memcpy(slot->data + record->offset, record->data, record->size);
}

struct blobs *blobs_of(struct blobs *table, const struct record *record)
{
	struct blobs *blobs;

	HASH_FIND_INT(table, &record->tid, blobs);
	return blobs && blobs->time == record->time ? blobs : NULL;
}

void blobs_drop_before(struct blobs **table, uint64_t time)
{
	struct blobs *blobs, *next;

	HASH_ITER(hh, *table, blobs, next) {
		if (blobs->time >= time)
			continue;
		HASH_DEL(*table, blobs);
		for (int i = 0; i < BLOB_SLOTS; i++)
			buf_free(&blobs->slots[i]);
		free(blobs);
	}
}
