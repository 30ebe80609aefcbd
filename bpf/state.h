/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The state that all BPF programs share. process.bpf.c defines it. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "ending_records.h"

#define __unused __attribute__((unused))

#define PAGE_SIZE 4096ULL
#define NS_PER_MS 1000000ULL
#define TABLE_SIZE 8192
#define STORM_TABLE_SIZE 32768
#define CALL_DEPTH_MAX 8
#define SCRATCH_SIZE 704
#define PRIVATE_WORDS 6

/* A call whose return has not been seen yet. */
struct call {
	__u64 sp, time, function;
	__u64 args[ARGUMENT_MAX];
	__u64 param; /* the first of its site's */
	__u32 library;
	__u8 runtime;
	__u8 returns;
	bool reported;
	__u16 op;
};

/* Where a loop stands. See loop.h. */
struct cursor {
	__u64 base, at, end;
	__u64 found;
	__u32 slot, flags;
};

/*
 * A thread that has hit a probe, or whose stack is taken. A sleepable program may be preempted, so
 * per-CPU memory is of no use to it, and all that does not fit on the BPF stack is here.
 */
struct thread {
	struct record head; /* of the current hit */
	__u64 args[ARGUMENT_MAX];
	__u64 ip, sp;
	__u32 share; /* how much of the ring this hit may fill; see ring.h */
	__u32 depth;
	__u32 owner; /* the user whom it is charged to */
	__u32 interpreter_key; /* see python.h */
	bool introduced;
	struct pt_regs registers; /* where no probe supplies them */
	struct cursor cursor, outer_cursor;
	struct call calls[CALL_DEPTH_MAX];
	__u64 private[RUNTIME_MAX][PRIVATE_WORDS];
	__u64 scratch[SCRATCH_SIZE / 8];
};

/* A process, from its first hit until it calls exec or ends. */
struct probed_process {
	__u64 since;
	__u32 owner;
	__u32 launchers[LAUNCHERS_WATCHED]; /* by the kernel's own ids */
	bool introduced;
	__u32 storm_kinds[RUNTIME_MAX], storm_shares; /* see storm.h */
	__u64 private[RUNTIME_MAX][2];
};

#define HASH_MAP(key_type, value_type, entries)  \
	struct {                                 \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__uint(max_entries, entries);    \
		__type(key, key_type);           \
		__type(value, value_type);       \
	}

/* Drops its oldest entries to make room. */
#define LRU_MAP(key_type, value_type, entries)       \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, entries);        \
		__type(key, key_type);               \
		__type(value, value_type);           \
	}

/*
 * The keys of these two are the kernel's own ids, and not those of the collector's namespace. A
 * thread's includes its process's, so that no other process inherits it after an unseen exit.
 */
HASH_MAP(__u64, struct thread, TABLE_SIZE) threads __weak SEC(".maps");
HASH_MAP(__u32, struct probed_process, TABLE_SIZE) processes __weak SEC(".maps");
/* The processes to trace, unless all are. */
HASH_MAP(__u32, bool, 32768) targets __weak SEC(".maps");
/* Those that the collector has seen map a runtime, whether or not they have hit a probe. */
HASH_MAP(__u32, bool, 32768) followed __weak SEC(".maps");
HASH_MAP(struct site_name, __u32, SITES_MAX) site_names __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SITES_MAX);
	__type(key, __u32);
	__type(value, struct site);
} sites __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, LOSS_KINDS);
	__type(key, __u32);
	__type(value, __u64);
} losses __weak SEC(".maps");

extern const volatile struct settings settings;
/* Set when tracing ends, as removing probes takes a while. */
extern volatile bool stopped;
/* Set while nothing has happened for a while, and the collector rarely looks at the ring. */
extern volatile bool dozing;

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct thread *current_thread(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&threads, &ids);
}

static __always_inline struct probed_process *current_process(void)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;

	return bpf_map_lookup_elem(&processes, &pid);
}

/* Keeps clang from testing one copy of @index and using another, which older verifiers refuse. */
#define in_bounds(index, count)             \
	({                                  \
		bool within_ = false;       \
		barrier_var(index);         \
		if ((index) < (count)) {    \
			barrier_var(index); \
			within_ = true;     \
		}                           \
		within_;                    \
	})

/* The words of a thread or process that are the current runtime's own. */
#define private_of(owner, thread)                                                          \
	({                                                                                 \
		__u64 runtime_ = (thread)->head.runtime;                                   \
		(void *)(owner)->private[in_bounds(runtime_, RUNTIME_MAX) ? runtime_ : 0]; \
	})
