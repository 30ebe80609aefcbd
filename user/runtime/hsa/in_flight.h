/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the kernels in a process's queues. */
#pragma once

#include "inspect/gpu/kernel.h"
#include "runtime/hsa/hsa.h"

/* The search for the argument that is nearest below an address. */
struct nearest_argument {
	uint64_t address;
	const struct value *kernel, *argument; /* NULL until there is one */
	uint64_t pointer, distance;
};

/* Each is optional. */
struct in_flight_filter {
	uint64_t queue;
	const struct gpu *gpu;
	struct nearest_argument *nearest;
};

/* Adds `in_flight` and what goes with it, from the queues in the process's state. */
void hsa_add_in_flight(const struct hit *hit, const struct in_flight_filter *filter,
		       struct value *fields);
/* NULL where it is not known. */
const struct gpu *hsa_gpu_of_queue(const struct hsa_state *state, uint64_t address);

/* arguments.c. @nearest may be NULL. */
void hsa_add_arguments(struct value *kernel, const parameter_list *parameters,
		       const struct buf *arguments, struct nearest_argument *nearest);
