/* SPDX-License-Identifier: BSD-2-Clause */
/* One record, with all that a runtime needs to make events of it. For the decoder's thread. */
#pragma once

#include "inspect/inspector.h"
#include "trace/decode/decoder.h"
#include "trace/decode/decoder_process.h"
#include "trace/watch/planning.h"

struct hit {
	const struct record *record;
	struct decoder_process *process;
	void *state; /* the runtime's own, of this process */
	const struct plan *plan; /* of the library that was hit */
	struct blobs *blobs; /* or NULL */
};

static inline struct event *hit_event(const struct hit *hit, const char *type)
{
	return decoder_process_event(hit->process, hit->record, type);
}

/* Both return NULL if the probe sent none. Parts that it left out read as zeros. */
const void *hit_blob(const struct hit *hit, enum blob_slot slot, size_t *size);
const char *hit_text(const struct hit *hit);

/* Has the function at @address probed in this process, as if it were the library's. */
void hit_probe(const struct hit *hit, uint64_t address, const char *name, struct site site);
/* Whether such a probe of this process was not yet in place at @time. */
bool hit_lacked_probe(const struct hit *hit, uint64_t time);
/* Where in its file the process has @address, or 0. */
uint64_t hit_file_offset(const struct hit *hit, uint64_t address);

static inline struct inspector *hit_inspector(const struct hit *hit)
{
	return &hit->process->decoder->inspector;
}
