/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What the HSA probes remember of a thread. */
#pragma once

#include "loop.h"
#include "probe.h"

#include "hsa_records.h"

/* Where a walk of the loader's list stands. */
struct list_walk {
	__u64 next; /* 0 at the end */
	__u64 latest; /* the node that was taken last */
	__u64 taken;
};

/* The thread's private memory. */
struct hsa_thread {
	__u64 list_state; /* DEBUG_ADD or DEBUG_DELETE, between the two calls of r_brk */
	__u64 executable; /* whose freeze or destruction changes the list */
	struct list_walk walk;
	__u64 load_began; /* the time of the call that waits for a copy */
};

_Static_assert(sizeof(struct hsa_thread) <= PRIVATE_WORDS * 8, "it has to fit");

static __always_inline struct hsa_thread *hsa_of(struct thread *thread)
{
	return private_of(thread, thread);
}

static __always_inline struct hsa_shape shape_of_call(const struct call *call)
{
	return call ? *(struct hsa_shape *)&call->param : (struct hsa_shape){};
}

struct reported_key {
	__u64 process_since, address;
};

/* Executables, and runtimes' lists of GPUs. An eviction only has something reported again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, struct reported_key);
	__type(value, bool);
} hsa_reported SEC(".maps");

static __always_inline struct reported_key reported_key(__u64 address)
{
	struct probed_process *process = current_process();

	return (struct reported_key){ process ? process->since : 0, address };
}

static __always_inline bool was_reported(__u64 address)
{
	struct reported_key key = reported_key(address);

	return bpf_map_lookup_elem(&hsa_reported, &key);
}

static __always_inline void note_reported(__u64 address)
{
	struct reported_key key = reported_key(address);
	bool yes = true;

	if (address)
		bpf_map_update_elem(&hsa_reported, &key, &yes, BPF_ANY);
}

/* @call is NULL where its return was not seen. */
static __always_inline void describe_call(struct thread *thread, struct hsa_call_record *record,
					  struct call *call, __u32 status)
{
	__builtin_memcpy(record->args, thread->args, sizeof(record->args));
	record->status = status;
	record->has_status = record->has_duration = call;
	if (call)
		record->duration = thread->head.time - call->time;
}
