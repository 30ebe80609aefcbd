/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What the BPF programs and the collector share, whatever the runtime. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#include <stdbool.h>
#endif

#define RUNTIME_MAX 6
#define ARGUMENT_MAX 5
#define COMM_SIZE 16

/* The launchers' variables: the only ones that leave a traced process. */
#define VARIABLE_MAX 28
#define VARIABLE_PREFIX_WORDS 3
#define VARIABLE_SIZE 144
#define LAUNCHER_MAX 16
#define COMMAND_SIZE 1024

enum stack_policy {
	STACKS_DEFAULT,
	STACKS_ALL,
	STACKS_NONE
};

/* Fixed before the programs are loaded. */
struct settings {
	__u32 pid_namespace; /* the collector's inode number */
	__u32 ring_size;
	__u32 stack_size;
	__u32 stacks; /* enum stack_policy */
	__u64 max_object_size;
	__u64 cgroup; /* if not 0, trace only in and below the cgroup with this id */
	char slurm_step[32]; /* if not empty, trace what root forks under a title that starts so */
	bool all_processes;
	bool only_snapshots;
	bool sleepable;
	bool cookies;
	bool return_probes;
	bool memory_at_exit; /* a process still has it at sched_process_exit */
	bool has_spares; /* see spare.bpf.c */
	bool task_registers; /* there is bpf_task_pt_regs() */
	/* Without that helper: where in its kernel stack a thread's registers are. */
	__u32 registers_offset;
	/* "NAME=", and a mask that is as long. */
	struct {
		__u64 text[VARIABLE_PREFIX_WORDS], mask[VARIABLE_PREFIX_WORDS];
		__u64 size; /* 0 for a row that is not used */
	} variables[VARIABLE_MAX];
	/* How the name of a launcher's process starts, and a mask that is as long. */
	struct {
		__u64 text, mask;
		__u32 is_scheduler;
	} launchers[LAUNCHER_MAX];
};

/* The tracepoints' programs that have spares. */
enum passage_kind {
	PASSAGE_EXEC,
	PASSAGE_EXIT,
	PASSAGE_KINDS
};

#define SITES_MAX 8192
#define SITE_PARAM_WORDS 6

enum return_kind {
	RETURN_UNSEEN,
	/* The kernel swaps the return address, so no exception may cross the function. */
	RETURN_PROBED,
	/* Each of its return instructions has a probe. That is slower, and harms nothing. */
	RETURN_INSTRUCTIONS,
};

/* One probed instruction. Its index in the `sites` map is its attach cookie. */
struct site {
	__u32 library;
	__u8 runtime;
	__u8 returns; /* enum return_kind */
	__u8 op; /* what the runtime calls this probe */
	__u8 past_entry; /* how many bytes into its function it lies */
	/* The probe lies this many bytes after `address`, and the stack has grown by this many. */
	__u8 skipped, pushed;
	__u64 address; /* within the library, which gives the load bias */
	__u64 params[SITE_PARAM_WORDS]; /* the runtime's own structure */
};

/* Stands in for the cookie on kernels without them. */
struct site_name {
	__u64 offset;
	char path[24];
};

/* A variable's address in a library, or with this bit, the address of its GOT entry. */
#define DATA_INDIRECT (1ULL << 63)

/* The inode that uprobes bind to, which on overlayfs is not the one that stat() shows. */
struct real_inode {
	__u64 device, number;
};

enum loss {
	LOSS_RING,
	LOSS_STATE,
	LOSS_KINDS
};

enum record_kind {
	RECORD_PROCESS,
	RECORD_EXIT,
	RECORD_FAULT, /* these three are in ending_records.h */
	RECORD_ENDING,
	RECORD_THREAD,
	RECORD_BLOB,
	RECORD_RUNTIME, /* each runtime numbers its own kinds from here */
};

struct record {
	__u64 time;
	__u32 pid, tid;
	__u32 library; /* 0 unless a probe was hit */
	__u8 runtime;
	__u8 kind;
	__u16 op;
	char comm[COMM_SIZE];
};

enum namespace_kind {
	NAMESPACE_MOUNT,
	NAMESPACE_PID,
	NAMESPACE_USER,
	NAMESPACE_KINDS
};

struct process_facts {
	__u32 namespaces[NAMESPACE_KINDS];
	__u32 parent;
	__u32 launcher; /* the nearest ancestor that is one, or else 0 */
	char comm[COMM_SIZE], launcher_comm[COMM_SIZE];
	char cgroup[100]; /* the last part of its path */
	char variables[VARIABLE_MAX][VARIABLE_SIZE]; /* the values, in the order of the settings */
	__u32 command_size; /* of the whole */
	char command[COMMAND_SIZE]; /* each word ends with a NUL */
};

/* Precedes the first record of each program that a process runs. */
struct process_record {
	struct record head;
	__u32 uid, gid;
	bool hit_a_probe;
	struct process_facts facts;
};

enum blob_slot {
	BLOB_REGISTERS,
	BLOB_STACK,
	BLOB_TEXT,
	BLOB_DATA,
	BLOB_PYTHON, /* see python_records.h */
	BLOB_SLOTS,
	/* Not gathered in memory: each piece goes to the runtime as it comes. */
	BLOB_STREAM = BLOB_SLOTS,
};

#define BLOB_SIZE_MAX (1024 * 1024)

/* A piece of a target's memory. It belongs to the thread's next record with the same time. */
struct blob_record {
	struct record head;
	__u32 slot, size;
	__u64 offset;
	__u8 data[];
};

#define REGISTER_MAX 32
#define DISPLACED_MAX 10

struct registers {
	__u64 values[REGISTER_MAX]; /* in DWARF's numbering */
	__u64 ip, sp;
	/* In a return probe, the function that has just returned. */
	__u64 callee;
	/* Pending return probes put this on the stack, in place of these return addresses. */
	__u64 trampoline;
	__u64 displaced[DISPLACED_MAX];
};
