/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Has the collector copy a large code object out of the program's buffer while the loader works on
 * it. The buffer may be freed once the call has returned, so a copy counts only if it ends before.
 * Whoever takes its entry out of the map decides that: the collector when it has finished, or the
 * returning call when it gives up waiting.
 */
#pragma once

#include "hsa_state.h"

/* A probe cannot sleep, so waiting keeps a CPU busy. */
#define PATIENCE_NS (30 * NS_PER_MS)
#define SIGKILL_BIT (1 << 8)

HASH_MAP(struct hsa_copy_key, bool, 1024) hsa_copies SEC(".maps");

/* Where the collector stood in the ring when a call last waited in vain. */
static __u64 stalled_at = -1;

static __always_inline void request_copy(struct thread *thread, __u64 address, __u64 size)
{
	struct hsa_copy_record *record =
		new_record(thread, struct hsa_copy_record, HSA_RECORD_COPY);
	struct hsa_copy_key key = { thread->head.time, thread->head.tid };
	bool yes = true;

	record->address = address;
	record->size = size;
	if (!bpf_map_update_elem(&hsa_copies, &key, &yes, BPF_NOEXIST) &&
	    !try_send(record, sizeof(*record), SHARE_EVIDENCE, WAKE_NOW))
		bpf_map_delete_elem(&hsa_copies, &key);
}

/* Returns whether to stop waiting. */
__noinline int check_copy(void)
{
	struct thread *thread = current_thread();
	struct hsa_copy_key key;
	__u64 now = 0;

	if (!thread || BPF_CORE_READ(current_task(), pending.signal.sig[0]) & SIGKILL_BIT)
		return true;
	key = (struct hsa_copy_key){ hsa_of(thread)->load_began, thread->head.tid };
	if (!bpf_map_lookup_elem(&hsa_copies, &key))
		return true;
	/* This lets some microseconds pass. */
	for (int i = 0; i < 256; i++)
		now = bpf_ktime_get_ns();
	return now - thread->head.time > PATIENCE_NS;
}

DEFINE_LONG_LOOP(await_copy, check_copy)

/* Returns whether the copy that was requested at @time was finished in time. */
static __always_inline bool end_copy(struct thread *thread, __u64 time, bool wait)
{
	__u64 position = bpf_ringbuf_query(&ring, BPF_RB_CONS_POS);
	struct hsa_copy_key key = { time, thread->head.tid };

	hsa_of(thread)->load_began = time;
	/* A collector that has not moved since then is not worth waiting for. */
	if (wait && position != stalled_at)
		await_copy();
	if (bpf_map_delete_elem(&hsa_copies, &key))
		return true;
	if (wait)
		stalled_at = position;
	return false;
}
