/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What bpf/hsa.bpf.c and user/runtime/hsa/ share. */
#pragma once

#include "hsa_queue_records.h"
#include "storm_records.h"

/* What a probe does beyond reporting the call. */
enum hsa_action {
	HSA_PLAIN,
	HSA_GET_INFO,
	HSA_QUERY_SEGMENTS,
	HSA_GET_TABLE,
	HSA_LOAD_READER,
	HSA_LOAD_HANDLE,
	HSA_FREEZE,
	HSA_DESTROY,
	HSA_ITERATE, /* calls back into the program */
	HSA_CREATE_QUEUE,
	HIP_LOAD_FILE,
	HIP_LOAD_DATA,
	HIP_UNBUNDLE,
	/* From here on, only the entry is probed. */
	HIP_REFUSAL,
	HIP_ERROR_TEXT,
	HSA_DEBUG_BREAK,
	HSA_LIST_AGENTS,
	HSA_MEMORY_FAULT,
	HSA_HARDWARE_FAULT,
	HSA_QUEUE_EXCEPTION,
	HSA_STATUS_TEXT,
	HSA_QUEUE_CALLBACK,
};

/* Arguments count from 1, and 0 means that there is none. */
struct hsa_shape {
	__u8 action;
	__u8 out; /* points to the result */
	__u8 text; /* points to a string, sent as BLOB_TEXT */
	__u8 object; /* is the code object or its reader */
	__u8 agent;
	bool is_from_table; /* placed where the program's own table points */
};

/* The params of a site. */
struct hsa_layout {
	union {
		struct hsa_shape shape;
		__u64 first_word;
	};
	__u64 r_debug; /* _amdgpu_r_debug */
	__u64 runtime; /* Runtime::runtime_singleton_ */
};

/* The public values of <link.h>, <hsa/hsa.h> and <hip/hip_runtime_api.h>. */
enum {
	DEBUG_CONSISTENT,
	DEBUG_ADD,
	DEBUG_DELETE
};

struct debug_list {
	__u64 version, first, break_address;
	__u32 state;
};

struct debug_node {
	__u64 delta, uri, dynamic, next, previous;
};

/* In ROCr 4.0 to 7.2, what a LoadedCodeObjectImpl holds just before its node. */
struct before_node {
	__u64 elf_address, elf_size;
	__u64 segments, segments_end, segments_limit;
};

#define HSA_INFO_BREAK 1
#define HSA_MEMORY_FAULT_STATUS 43
#define HSA_INFO_URI 12
#define HSA_LOADER_EXTENSION 0x201
#define HSA_LOADER_TABLE_ENTRIES 7
#define HSA_SEGMENT_DESCRIPTOR_SIZE 64
#define HSA_SEGMENT_DESCRIPTORS_MAX 1024
#define HIP_INVALID_VALUE 1
#define HIP_INVALID_DEVICE_FUNCTION 98
#define HIP_INVALID_IMAGE 200
#define HIP_NO_BINARY_FOR_GPU 209
#define HIP_INVALID_KERNEL_FILE 218
#define HIP_OBJECT_INIT_FAILED 303

/* Enough for any header. */
#define HSA_HEADER_SIZE (16 * 1024)
/* The end of the metadata, which names the target. It is sent behind a refused header. */
#define HSA_METADATA_END_SIZE 512
#define HSA_URI_SIZE 4096

enum hsa_record_kind {
	HSA_RECORD_CALL = RECORD_RUNTIME,
	HSA_RECORD_COPY, /* a large load has begun; see bpf/hsa_copy.h */
	HSA_RECORD_LOAD, /* a call, and more */
	HSA_RECORD_UNSEEN_LOAD, /* the same without the call, made up at the freeze */
	HSA_RECORD_ADDED, /* a code object was frozen; BLOB_TEXT is its URI */
	HSA_RECORD_DESTROYED, /* an executable whose freezing was reported */
	HSA_RECORD_REMAINING, /* BLOB_DATA lists the nodes that are still loaded */
	HSA_RECORD_REFUSAL, /* a call of HIP, or a fat binary that it cannot use */
	HSA_RECORD_HIP_ERROR,
	/* These are in hsa_queue_records.h. */
	HSA_RECORD_GPU,
	HSA_RECORD_QUEUE,
	HSA_RECORD_PACKET,
	HSA_RECORD_FAULT,
	HSA_RECORD_CALLBACK, /* a queue was created with one */
};

struct hsa_call_record {
	struct record head;
	__u64 args[ARGUMENT_MAX];
	__u64 out;
	__u64 duration;
	__u32 status;
	bool has_out, has_status, has_duration, is_from_table;
};

/* Both kinds of HIP's. The key's pid is 0 where it is under no storm limit. */
struct hip_record {
	struct hsa_call_record call;
	struct storm_key key;
};

struct hsa_copy_record {
	struct record head;
	__u64 address, size;
};

/* Those of the record that asks for the copy. */
struct hsa_copy_key {
	__u64 time, tid;
};

/* Follows the object's header (BLOB_DATA) and, where they are sent, its bytes (BLOB_STREAM). */
struct hsa_load_record {
	struct hsa_call_record call;
	__u64 address, size;
	char gpu_target[48];
	char uri[256]; /* may be cut short */
};

struct hsa_list_record {
	struct record head;
	__u64 node, delta;
	__u64 executable; /* 0 where the runtime acts on its own behalf */
	__u32 remaining;
};
