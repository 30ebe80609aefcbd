/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What bpf/mpi.bpf.c and user/runtime/mpi/ share. */
#pragma once

#include "storm_records.h"

enum mpi_op {
	MPI_OP_INIT,
	MPI_OP_INIT_THREAD,
	MPI_OP_SESSION_INIT,
	MPI_OP_FINALIZE,
	MPI_OP_SESSION_FINALIZE,
	MPI_OP_ADD_CLASS,
	MPI_OP_ADD_CODE,
	MPI_OP_ADD_STRING,
	MPI_OP_FILE_OPEN,

	OMPI_OP_ABORT,
	OMPI_OP_INVOKE,
	OMPI_OP_FATAL,
	OMPI_OP_INIT_FAILS,

	MPICH_OP_ABORT,
	MPICH_OP_STATUSES,
	MPICH_OP_UNINITIALIZED,
	MPICH_OP_FATAL,
	MPICH_OP_FATAL_BRANCH,
	MPICH_OP_CALL_COMM_HANDLER,
	MPICH_OP_CALL_WIN_HANDLER,
	MPICH_OP_CALL_FILE_HANDLER,
	MPICH_OP_CALL_SESSION_HANDLER,
	MPICH_OP_RETURN_FILE,
	/* Each of these may pass its error on to a later one. */
	MPICH_OP_RETURN_GROUP,
	MPICH_OP_RETURN_OBJECT,
	MPICH_OP_RETURN_COMM,
};

/* The params of a site in Open MPI. An address or offset of 0 is not known. */
struct ompi_layout {
	__u64 error_codes; /* ompi_mpi_errcodes */
	__u64 comm_null; /* ompi_mpi_comm_null */
	__u64 state; /* ompi_mpi_state */
	__u64 instances; /* ompi_instance_count, from 5.0 */
	__u16 object_header; /* sizeof(opal_object_t) */
	__u16 array_size; /* sizeof(opal_pointer_array_t) */
};

/* The params of a site in MPICH. */
struct mpich_layout {
	__u64 ring; /* ErrorRing */
	__u64 ring_next; /* error_ring_loc */
	__u16 name_offset; /* of a communicator */
	__u8 in_status, pending; /* the values of MPI_ERR_IN_STATUS and MPI_ERR_PENDING */
	__u8 status_size, status_error; /* sizeof(MPI_Status), and the offset of MPI_ERROR */
};

/* MPICH's error codes and its ring of messages, unchanged from 3.0 to 5.0. */
#define MPICH_CLASS_MASK 0x7f
#define MPICH_CODE_IS_USERS 0x40000000
#define MPICH_CODE_KIND_MASK 0x0007ffff
#define MPICH_CODE_ID_MASK 0x3c07ff7f
#define MPICH_RING_ENTRIES 128
#define MPICH_RING_INDEX(code) (((code) >> 19) & (MPICH_RING_ENTRIES - 1))
#define MPICH_CHAIN_MAX 16

struct mpich_ring_entry {
	__s32 id, previous, has_user_code, user_code;
	char location[64];
	char text[260];
};

enum mpi_record_kind {
	MPI_RECORD_ERROR = RECORD_RUNTIME,
	MPI_RECORD_CALL
};

enum mpi_outcome {
	MPI_SURVIVED,
	MPI_FATAL,
	MPI_UNDECIDED, /* fatal only if the thread's next record says so */
};

/* What a fatal record says of the same error's earlier probe. */
enum mpi_earlier {
	MPI_EARLIER_NONE,
	MPI_EARLIER_SENT,
	MPI_EARLIER_COUNTED
};

enum mpi_phase {
	MPI_RUNNING,
	MPI_BEFORE_INIT,
	MPI_AFTER_FINALIZE,
	MPI_NOT_RUNNING
};

#define MPI_UNKNOWN (-1)

/*
 * With MPICH, BLOB_DATA holds the ring's entries for this error, each at its own offset.
 * BLOB_TEXT may hold the name that the thread has last given to MPI_File_open().
 */
struct mpi_record {
	struct record head;
	struct storm_key key; /* all 0 if the error belongs to no storm */
	__s32 code, class;
	__u32 handle; /* of the communicator, in MPICH */
	/* With MPICH's MPI_ERR_IN_STATUS: the code in a failed status, or else 0. */
	__s32 cause;
	__s16 newest_entry; /* of the ring, where the program has ignored the statuses */
	__u8 outcome, earlier, phase;
	bool has_name;
	bool stack_is_for_name; /* and not to be shown */
	char function[160]; /* Open MPI may follow it with a colon and a sentence */
	char communicator[128];
	char class_text[40]; /* Open MPI's for a predefined class; starts with its name */
	char text[256];
};
