/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* GPUs, their queues and their faults: ROCr's structures, and the records that tell of them. */
#pragma once

#include "records.h"

/* The start of amd_queue_t, which the GPU's firmware reads too, so that it cannot change. */
struct aql_queue {
	__u64 type, packets, doorbell;
	__u32 capacity, unused[7];
	__u64 write_index, unused_too[8], read_index;
	__u32 read_index_offset, unused_as_well[13];
	__u64 inactive_signal;
};

/* Offsets in an amd_signal_t. The last is of ROCr's own object behind it, in 5.2 to 7.2. */
#define SIGNAL_VALUE 8
#define SIGNAL_QUEUE 48
#define SIGNAL_OWNER 72

/* hsa_kernel_dispatch_packet_t. Other packets share only the type. */
struct aql_packet {
	__u8 type, flags;
	__u16 dimensions, workgroup[4];
	__u32 grid[3], scratch_size, lds_size;
	__u64 descriptor, arguments, unused[2];
};

#define PACKET_INVALID 1
#define PACKET_DISPATCH 2
#define KERNEL_ARGUMENTS_SIZE 4096

/*
 * The read index is loose. Some firmware advances it early, and other long after the packets have
 * been completed and marked invalid. So the packets on both sides of it are looked at.
 */
#define PACKETS_BEHIND 2
#define PACKETS_AHEAD 254
/* How many kernels of a queue are described. */
#define KERNELS_PER_QUEUE 16

/* A process's queues fill the slots of the map hsa_queues from 0 up. */
#define QUEUES_MAX 128

struct hsa_queue_key {
	__u32 pid, slot;
};

struct hsa_queue_slot {
	__u64 address; /* it may have been destroyed since */
	__u8 runtime;
	bool abort_was_reported;
};

#define OWNER_WORDS 16

/* The records of its kernels follow it. */
struct hsa_queue_record {
	struct record head;
	__u64 address;
	__u64 read_index, write_index;
	__u64 owner[OWNER_WORDS]; /* one of these is its agent */
	bool is_readable; /* whether its packets are */
};

/* BLOB_DATA is its arguments, where they can be read. */
struct hsa_packet_record {
	struct record head;
	__u64 index;
	struct aql_packet packet;
};

#define GPUS_MAX 64
#define AMD_VENDOR_ID 0x1002
/* An agent has its PCI ids this far from its start, and all else that is used in twice that. */
#define AGENT_IDS_FIRST 16
#define AGENT_IDS_LAST 256

struct hsa_gpu_record {
	struct record head;
	__u64 agent;
	__u32 index;
	char target[48];
	char override[16]; /* HSA_OVERRIDE_GFX_VERSION, if the process started with it */
	__u8 start[2 * AGENT_IDS_LAST];
};

enum hsa_fault_kind {
	FAULT_MEMORY,
	FAULT_HARDWARE,
	FAULT_QUEUE_STATUS, /* the code is an hsa_status_t */
	FAULT_QUEUE_FIRMWARE, /* it is the value of the inactive signal */
	FAULT_QUEUE_DRIVER, /* it is the driver's exception bits */
};

/* The thunk's HsaEvent. It is packed to 4 bytes. */
struct driver_event {
	__u32 id, type, node;
	union {
		struct {
			__u32 address[2], failure;
		} memory;
		struct {
			__u32 reset_type, memory_lost, cause;
		} hardware;
	};
	__u32 flags, id_again;
};

#define DRIVER_EVENT_HARDWARE 3
#define DRIVER_EVENT_MEMORY 8

/* Follows the records of all queues. */
struct hsa_fault_record {
	struct record head;
	__u64 queue, code;
	struct driver_event event; /* zeros if it was not found */
	__u32 kind; /* enum hsa_fault_kind */
};

struct hsa_callback_record {
	struct record head;
	__u64 callback;
};
