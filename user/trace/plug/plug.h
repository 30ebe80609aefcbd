/* SPDX-License-Identifier: BSD-2-Clause */
/* A runtime is a plug: this structure, its row in runtime/runtimes.c, and its programs in bpf/. */
#pragma once

#include "inspect/inspector.h"
#include "inspect/plan.h"

struct decoder;
struct decoder_process;
struct event_type;
struct frame;
struct hit;
struct stack;
struct traced_process;
struct value;

/* A process that had a library mapped before it had probes. */
struct existing_process {
	struct traced_process *process; /* it has an fs_context */
	const struct plan *plan;
	struct inspector *inspector;
	struct decoder *decoder;
	uint64_t bias;
};

/* Why a runtime's state of a process is no longer current. */
enum departure {
	DEPARTURE_EXEC,
	DEPARTURE_EXIT,
	DEPARTURE_TRACING_ENDS
};

struct runtime {
	/*
	 * Its BPF programs and maps start with this and "_". They are loaded only if it is traced.
	 */
	const char *name;
	/*
	 * It makes no process traced, and is probed only in those that map another runtime. Its
	 * plan has a `struct python_notes`.
	 */
	bool is_interpreter;
	const char *entry_program;
	const char *return_program; /* NULL if no probe awaits a return */
	const struct event_type *event_types; /* ends with one that has no name */

	/* In the inspector. Returns false, having added nothing, for another's file. */
	bool (*plan)(struct planner *planner);
	/* Optional. Whether the plan would take this function's address from --locate. */
	bool (*can_locate)(const char *name);

	/* In the watcher; optional. Passes on what it finds with decoder_put(). */
	void (*scan_existing)(const struct existing_process *existing);

	/* The rest is the decoder's. Each process that hits a probe gets this much zeroed state. */
	size_t state_size;
	void (*decode)(const struct hit *hit);
	/* Optional. All records from before @time have been decoded. */
	void (*tick)(struct decoder_process *process, void *state, uint64_t time);
	/* Optional. Settles and empties the state, with a hit that has no plan. */
	void (*depart)(const struct hit *hit, enum departure why);
	/*
	 * Optional. Whether the process still owes the runtime a call, so that exit(0) is no clean
	 * end.
	 */
	bool (*is_unfinished)(const struct hit *hit);
	/*
	 * Optional. Whether a return from this `function` of describe_thread() shows no progress.
	 */
	bool (*only_polls)(const char *function);
	/*
	 * Optional. Adds to the @fields of a `process.stack` what the thread is doing in this
	 * runtime. The hit has no plan, and @stack may be NULL. Only with @is_alive may the process
	 * be read.
	 */
	void (*describe_thread)(const struct hit *hit, const struct stack *stack, bool is_alive,
				struct value *fields);
	/*
	 * Optional. The text of the error that a binding has raised as @type with @code, or NULL.
	 */
	const char *(*explain_exception)(const void *state, const char *type, int64_t code);
	/* Optional. Whether a frame outside the probed library is still not the user's. */
	bool (*owns_frame)(const struct frame *frame, const struct plan *plan);
};

/* Ends with NULL. It is empty until main() or a test sets it. */
extern const struct runtime *const *runtimes;

/* Those with is_interpreter, a bit each. */
uint32_t runtimes_of_interpreters(void);
