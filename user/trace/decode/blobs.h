/* SPDX-License-Identifier: BSD-2-Clause */
/* The memory that a process's threads have sent ahead of their records. */
#pragma once

#include <uthash.h>

#include "base/text.h"
#include "records.h"

/* The blobs of one thread's latest hit. */
struct blobs {
	pid_t tid;
	uint64_t time;
	struct buf slots[BLOB_SLOTS];
	UT_hash_handle hh;
};

void blobs_add(struct blobs **table, const struct blob_record *record);
/* Those that belong to @record, or NULL. */
struct blobs *blobs_of(struct blobs *table, const struct record *record);
void blobs_drop_before(struct blobs **table, uint64_t time);
