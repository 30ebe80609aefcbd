// SPDX-License-Identifier: BSD-2-Clause
/* Gets a code object's bytes during its load call: through the ring, or out of the process. */
#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

#include <bpf/bpf.h>
#include <sys/uio.h>

/* Of one process. Each holds a descriptor. */
#define PARTIALS_MAX 1024
#define COPY_SIZE (512 * KIB)

struct spool *hsa_take_partial(struct hsa_state *state, const struct record *record,
			       uint64_t duration)
{
	vec_for_each(slot, &state->partials) {
		struct partial_object partial = *slot;

		if (partial.tid != record->tid)
			continue;
		*slot = state->partials.items[--state->partials.count];
		if (partial.time == record->time || partial.time == record->time - duration)
			return partial.bytes;
		spool_free(partial.bytes);
		break;
	}
	return NULL;
}

static void keep(const struct hit *hit, struct spool *bytes)
{
	struct hsa_state *state = hit->state;

	if (state->partials.count < PARTIALS_MAX)
		*vec_add(&state->partials) =
			(struct partial_object){ hit->record->tid, hit->record->time, bytes };
	else
		spool_free(bytes);
}

void hsa_take_piece(const struct hit *hit)
{
	const struct blob_record *piece = (const void *)hit->record;
	struct spool *bytes = hsa_take_partial(hit->state, hit->record, 0) ?: spool_new();

	spool_write(bytes, piece->data, piece->size);
	keep(hit, bytes);
}

/* Tells the probes of each step, and fails once the call has given up. */
static int copy(const struct hsa_copy_record *record, const struct hsa_copy_key *key,
		struct spool *bytes)
{
	static uint64_t copied;
	__auto_free void *piece = xresize(NULL, 1, COPY_SIZE);
	bool is_wanted;

	while (bytes->size < record->size) {
		size_t wanted = MIN(record->size - bytes->size, COPY_SIZE);
		struct iovec to = { piece, wanted };
		struct iovec from = { (void *)(uintptr_t)(record->address + bytes->size), wanted };
		ssize_t size;

		if (bpf_map_lookup_elem(kernel_map("hsa_copies"), key, &is_wanted))
			return -ECANCELED;
		size = process_vm_readv((pid_t)record->head.tid, &to, 1, &from, 1, 0);
		if (size < 0)
			return -errno;
		spool_write(bytes, piece, size);
		copied += size;
		bpf_map_update_elem(kernel_map("hsa_copied"), &(uint32_t){ 0 }, &copied, BPF_ANY);
	}
	return 0;
}

void hsa_copy_object(const struct hit *hit)
{
	const struct hsa_copy_key key = { hit->record->time, hit->record->tid };
	struct spool *bytes = spool_new();
	int err = copy((const void *)hit->record, &key, bytes);

	spool_free(hsa_take_partial(hit->state, hit->record, 0));
	/* If we may not read the process, the request stays open and the probe does its best. */
	if (err != -EPERM && !bpf_map_delete_elem(kernel_map("hsa_copies"), &key) && !err)
		keep(hit, bytes);
	else
		spool_free(bytes);
}

void hsa_drop_partials(struct hsa_state *state)
{
	vec_for_each(partial, &state->partials)
		spool_free(partial->bytes);
	free(state->partials.items);
}
