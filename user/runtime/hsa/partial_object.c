// SPDX-License-Identifier: BSD-2-Clause
/* Gets a code object's bytes during its load call: through the ring, or out of the process. */
#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

#include <bpf/bpf.h>
#include <sys/uio.h>

/* Of one process. Each holds a descriptor. */
#define PARTIALS_MAX 1024
#define COPY_SIZE (512 * KIB)

/* The bytes of the load that a thread is in the middle of. */
struct partial_object {
	struct hsa_copy_key key;
	struct spool *bytes; /* NULL once a copy has failed */
	struct chore copying;
	uint64_t address, size; /* of what is to be copied */
	UT_hash_handle hh;
};

static struct partial_object *find(const struct hsa_state *state, uint64_t tid)
{
	struct partial_object *partial;

	HASH_FIND(hh, state->partials, &tid, sizeof(tid), partial);
	return partial;
}

/* A copy gives up within one step of its call's return, so this does not wait long. */
static struct spool *finish(struct partial_object *partial)
{
	struct spool *bytes;

	chore_finish(&partial->copying);
	bytes = partial->bytes;
	free(partial);
	return bytes;
}

static struct spool *take(struct hsa_state *state, struct partial_object *partial)
{
	HASH_DEL(state->partials, partial);
	return finish(partial);
}

struct spool *hsa_take_partial(struct hsa_state *state, const struct record *record,
			       uint64_t duration)
{
	struct partial_object *partial = find(state, record->tid);

	if (!partial)
		return NULL;
	if (partial->key.time == record->time || partial->key.time == record->time - duration)
		return take(state, partial);
	spool_free(take(state, partial));
	return NULL;
}

/* Without one, the object is fetched at its freeze. */
static struct partial_object *begin(const struct hit *hit)
{
	struct hsa_state *state = hit->state;
	struct partial_object *partial = find(state, hit->record->tid);

	if (partial && partial->key.time == hit->record->time)
		return partial;
	if (partial)
		spool_free(take(state, partial));
	if (HASH_COUNT(state->partials) == PARTIALS_MAX)
		return NULL;
	partial = xzalloc(sizeof(*partial));
	partial->key = (struct hsa_copy_key){ hit->record->time, hit->record->tid };
	partial->bytes = spool_new();
	HASH_ADD(hh, state->partials, key.tid, sizeof(partial->key.tid), partial);
	return partial;
}

void hsa_take_piece(const struct hit *hit)
{
	const struct blob_record *piece = (const void *)hit->record;
	struct partial_object *partial = begin(hit);

	if (partial)
		spool_write(partial->bytes, piece->data, piece->size);
}

/* Fails once the call has given up. */
static int copy(struct partial_object *partial)
{
	__auto_free void *piece = xresize(NULL, 1, COPY_SIZE);
	struct spool *bytes = partial->bytes;
	bool is_wanted;

	spool_expect(bytes, partial->size);
	while (bytes->size < partial->size) {
		size_t wanted = MIN(partial->size - bytes->size, COPY_SIZE);
		struct iovec to = { piece, wanted };
		struct iovec from = { (void *)(uintptr_t)(partial->address + bytes->size), wanted };
		ssize_t size;

		if (bpf_map_lookup_elem(kernel_map("hsa_copies"), &partial->key, &is_wanted))
			return -ECANCELED;
		size = process_vm_readv((pid_t)partial->key.tid, &to, 1, &from, 1, 0);
		if (size < 0)
			return -errno;
		spool_write(bytes, piece, size);
	}
	return 0;
}

static void copy_during_call(struct chore *chore)
{
	struct partial_object *partial = container_of(chore, struct partial_object, copying);
	int err = copy(partial);

	/* If we may not read the process, the request stays open and the probe does its best. */
	if (err == -EPERM || bpf_map_delete_elem(kernel_map("hsa_copies"), &partial->key) || err) {
		spool_free(partial->bytes);
		partial->bytes = NULL;
	}
}

void hsa_copy_object(const struct hit *hit)
{
	const struct hsa_copy_record *record = (const void *)hit->record;
	struct partial_object *partial = begin(hit);

	if (!partial)
		return;
	partial->address = record->address;
	partial->size = record->size;
	chore_start(&partial->copying, copy_during_call);
}

void hsa_drop_partials(struct hsa_state *state)
{
	hash_for_each_removed(partial, state->partials)
		spool_free(finish(partial));
}
