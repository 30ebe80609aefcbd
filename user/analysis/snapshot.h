/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the threads of one process last were. Equal texts and stacks are stored once for all. */
#pragma once

#include "analysis/ranks.h"
#include "base/table.h"

#define NO_TAG INT64_MIN
#define NOWHERE \
	((struct whereabouts){ .tag = NO_TAG, .peer = RANK_UNKNOWN, .local_peer = RANK_UNKNOWN })

/* One frame, under the frames that called it. */
struct stack_node {
	struct row row;
	const struct stack_node *outer;
	uint64_t position; /* the line, or without a file the offset */
	bool is_internal, is_idle;
};

#define node_symbol(node) ((node)->row.key.texts[0])
#define node_file(node) ((node)->row.key.texts[1])
#define node_module(node) ((node)->row.key.texts[2])
#define node_language(node) ((node)->row.key.texts[3])

/* Zero-initialise it. */
struct stack_store {
	struct table nodes, texts;
	struct quota node_quota, text_quota;
};

struct thread_stack {
	const struct stack_node *innermost; /* NULL if it has no frames */
	int tid;
};

/* Zero-initialise it. The texts are the store's, or NULL. */
struct snapshot {
	uint64_t time;
	int rank;
	const char *trigger, *in_flight;
	VEC(struct thread_stack) threads;

	/* Of the thread that uses MPI, or else the main thread. */
	struct whereabouts {
		const char *function, *caller, *state, *missing, *communicator;
		int64_t tag;
		int peer; /* a world rank */
		int local_peer; /* in the communicator, where the world rank is not known */
	} place;
	struct ranks peers; /* where it may wait for several */
	int priority;
};

/*
 * Takes a process.stack, which may begin a new snapshot. @mpi_tid called MPI_Init, or is 0. What
 * a stall showed after @last_progress still holds, so long as the thread is in the same call.
 */
void snapshot_add(struct snapshot *snapshot, struct stack_store *store, const struct event *event,
		  int mpi_tid, uint64_t last_progress);
void snapshot_free(struct snapshot *snapshot);
void stack_store_free(struct stack_store *store);

static inline bool is_mpi_function(const char *function)
{
	return function && starts_with(function, "MPI");
}
