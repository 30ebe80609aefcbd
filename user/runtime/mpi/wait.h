/* SPDX-License-Identifier: BSD-2-Clause */
/* Which MPI call a thread is in, and whom it waits for. The inspector works that out. */
#pragma once

#include "inspect/flow/arguments.h"

#define WAIT_PEERS_MAX 32

/* One send or receive. What is not known, or is a wildcard, is negative or empty. */
struct mpi_transfer {
	int32_t peer; /* in the communicator */
	int32_t world_peer, tag;
	char communicator[64];
};

#define TRANSFER_UNKNOWN ((struct mpi_transfer){ -1, -1, -1, "" })

/* The answer. */
struct mpi_wait {
	char function[64];
	struct mpi_transfer common; /* to all that it waits for */
	uint32_t transfer_count, peer_count;
	int32_t peers[WAIT_PEERS_MAX]; /* world ranks */
};

/* Its input is that of inspect_stack(), and its file the process's memory, if that may be read. */
inspect_fn inspect_mpi_wait;

struct mpi_call {
	char function[64];
	size_t level; /* of the frame that has made it, or with is_own of its own frame */
	bool is_own, has_arguments;
};

/* find_call.c. The one that the user's code has made, or else the one that has called that back. */
bool mpi_find_call(const struct unwound *stack, struct mpi_call *call);

/* open_mpi_objects.c. Open MPI's objects in a living process. */
struct ompi_process {
	int memory;
	uint64_t world, comm_null, local_process;
	uint64_t request_class, transfer_class, communicator_class;
};

/* Returns false unless Open MPI is on the stack. */
bool ompi_process_open(struct ompi_process *process, const struct unwound *stack, int memory);
uint64_t ompi_peek(const struct ompi_process *process, uint64_t address);
/* Leaves @transfer alone if @communicator is none. */
void ompi_name_communicator(const struct ompi_process *process, uint64_t communicator,
			    struct mpi_transfer *transfer);
/* Returns false unless it is a request that is not complete. Only ob1's tell their transfer. */
bool ompi_read_request(const struct ompi_process *process, uint64_t request,
		       struct mpi_transfer *transfer);
