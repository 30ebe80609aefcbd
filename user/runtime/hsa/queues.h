/* SPDX-License-Identifier: BSD-2-Clause */
/* A process's queues at one moment, as a probe has sent them or as we read them ourselves. */
#pragma once

#include "hsa_queue_records.h"
#include "runtime/runtime.h"

struct seen_packet {
	uint64_t index;
	struct aql_packet packet;
	struct buf arguments; /* empty where they cannot be read */
};

struct seen_queue {
	struct hsa_queue_record facts;
	VEC(struct seen_packet) packets;
};

/* Zero-initialise it. */
struct seen_queues {
	uint64_t time;
	VEC(struct seen_queue) all;
};

/* Takes the record of a queue or of a packet. One of another moment replaces all before it. */
void queues_take_record(struct seen_queues *queues, const struct hit *hit);
void queues_read(struct seen_queues *queues, pid_t pid);
void queues_free(struct seen_queues *queues);

/* Tells the probes of the queues that a process made before they were there. */
void queues_find(pid_t pid, int memory);
void queues_forget(pid_t pid);
