/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Limits storms. Errors of one process with the same function, code and call site are alike. The
 * first few get a record each, and then one a second. The rest are only counted, in a map that the
 * collector reads. No two processes share a counter.
 */
#pragma once

#include "probe.h"

#include "storm_records.h"

#define STORM_FIRST_SAMPLES 20
#define STORM_SAMPLE_INTERVAL (1000 * NS_PER_MS)
/* Past these numbers of kinds, a process's errors are told apart by less, and then by nothing. */
#define STORM_KINDS_BY_SITE 128
#define STORM_KINDS_MAX 256
#define CALL_SITE_WORDS 40

HASH_MAP(struct storm_key, struct storm, STORM_TABLE_SIZE) storms __weak SEC(".maps");

/*
 * The topmost word of the stack that points into the executable's code. It is usually the return
 * address of the failing call, and the collector checks that against a full stack.
 */
__weak __noinline int find_call_site(void)
{
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	__u64 start = BPF_CORE_READ(mm, start_code), size = BPF_CORE_READ(mm, end_code) - start;
	struct thread *thread = current_thread();

	if (!thread)
		return 0;
	thread->cursor.found = 0;
	bpf_probe_read_user(thread->scratch, CALL_SITE_WORDS * sizeof(__u64), (void *)thread->sp);
	for (int i = 0; i < CALL_SITE_WORDS; i++) {
		if (thread->scratch[i] - start < size) {
			thread->cursor.found = thread->scratch[i];
			break;
		}
	}
	return 0;
}

/* Completes @key, which has its function and code. Returns NULL if the map is full. */
static __always_inline struct storm *find_storm(struct thread *thread, struct storm_key *key)
{
	static const struct storm calm;
	struct probed_process *process = current_process();
	struct storm *storm;
	__u64 runtime = thread->head.runtime;
	__u32 *kinds;

	if (!process || !in_bounds(runtime, RUNTIME_MAX))
		return NULL;
	kinds = &process->storm_kinds[runtime];
	find_call_site();
	key->process_since = process->since;
	key->pid = thread->head.pid;
	key->runtime = runtime;
	key->sp = thread->sp;
	key->call_site = thread->cursor.found;
	storm = bpf_map_lookup_elem(&storms, key);
	if (!storm && *kinds >= STORM_KINDS_BY_SITE) {
		key->sp = key->call_site = 0;
		storm = bpf_map_lookup_elem(&storms, key);
	}
	if (storm)
		return storm;
	if (*kinds >= STORM_KINDS_MAX || !take_storm_share())
		key->function = key->sp = key->call_site = key->code = 0;
	if (!bpf_map_update_elem(&storms, key, &calm, BPF_NOEXIST))
		__sync_fetch_and_add(kinds, 1);
	return bpf_map_lookup_elem(&storms, key);
}

static __always_inline bool storm_wants_sample(struct thread *thread, struct storm *storm)
{
	if (!storm->samples)
		return true;
	if (storm->samples >= STORM_FIRST_SAMPLES && thread->head.time < storm->next_sample)
		return false;
	return fits_share(ring_used() + settings.stack_size, SHARE_BULK);
}

static __always_inline void storm_note(struct thread *thread, struct storm *storm, __u64 object,
				       bool sampled)
{
	if (!storm->samples)
		storm->object = object;
	if (storm->object != object)
		storm->several_objects = true;
	if (sampled) {
		storm->samples++;
		storm->next_sample = thread->head.time + STORM_SAMPLE_INTERVAL;
		return;
	}
	storm->last_time = thread->head.time;
	storm->last_tid = thread->head.tid;
	__sync_fetch_and_add(&storm->counted, 1);
}

/* For an error that needs no more than that. Returns whether it gets a record, with @key in it. */
static __always_inline bool storm_admits(struct thread *thread, struct storm_key *key)
{
	struct storm *storm = find_storm(thread, key);
	bool sampled;

	if (!storm) {
		key->pid = 0;
		return true;
	}
	sampled = storm_wants_sample(thread, storm);
	storm_note(thread, storm, 0, sampled);
	return sampled;
}

static __always_inline void send_sample(void *record, __u64 size, struct storm_key *key)
{
	struct storm *storm;

	if (send(record, size, SHARE_ALL, CAN_WAIT))
		return;
	storm = bpf_map_lookup_elem(&storms, key);
	/* The collector would never learn of this key. */
	if (storm && storm->samples == 1)
		bpf_map_delete_elem(&storms, key);
}
