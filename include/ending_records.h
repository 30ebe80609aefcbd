/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The records of how a process ends, and of where its threads are. No probe makes them. */
#pragma once

#include "records.h"

enum sender_kind {
	SENDER_NONE,
	SENDER_KERNEL,
	SENDER_SELF,
	SENDER_ANCESTOR,
	SENDER_OTHER,
};

/* Of a signal that is meant to end a process. */
struct sender {
	__u64 time;
	__u32 pid;
	__u32 tid; /* if it is a thread of that process, as when that runs out of memory */
	__u8 kind, signal;
	bool has_stack; /* a handler has been called, and its thread's stack was sent */
	char comm[COMM_SIZE], target_comm[COMM_SIZE];
};

/* The nearest ancestors that are launchers, such as Hydra's proxy and its mpiexec. */
#define LAUNCHERS_WATCHED 2

struct exit_record {
	struct record head;
	__u32 status; /* as wait() gives it */
	bool is_oom_victim;
	struct sender sender, launcher_senders[LAUNCHERS_WATCHED];
};

enum ending_cause {
	/* As RECORD_FAULT. With an abort, BLOB_TEXT is its message and BLOB_DATA a C++ type. */
	ENDING_HANDLED_FAULT, /* earlier; it counts if a later stack is still in the handler */
	ENDING_FATAL_FAULT,
	/* As RECORD_ENDING. */
	ENDING_EXIT,
	ENDING_HANDLED_KILL,
	ENDING_KILL,
	ENDING_TAKEN_ALONG, /* another thread has exited or crashed */
};

enum thread_state {
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_SLEEPING,
	THREAD_IO,
	THREAD_STOPPED,
};

/* Follows the stack of one thread. */
struct ending_record {
	struct record head;
	__u64 ip, sp, address;
	__s32 code; /* si_code, or the status of an exit */
	__u8 cause, signal, state;
	bool is_repeated; /* the thread has had such a fault before */
	bool is_sender; /* see struct sender's tid */
};

enum snapshot_trigger {
	TRIGGER_REQUEST,
	TRIGGER_STALL,
	TRIGGER_KILL,
	TRIGGER_SAMPLE, /* only to see whether the job makes progress */
};

/* Follows the stack of a thread that lives on, if that could be had. */
struct thread_record {
	struct record head;
	__u8 trigger, state;
};

/* The one entry of the map `task_look`. */
struct task_look {
	/* Filled in by look_at_task(). They are stale while the thread is on a CPU. */
	struct registers registers;
	__u64 thread_pointer, main_stack_end;
	__u64 switches;
	bool is_on_cpu;
	/* For sample_task(), which clears the first when it has sent the stack. */
	bool wants_sample;
	__u8 trigger;
};
