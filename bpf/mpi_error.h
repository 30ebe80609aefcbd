/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* An MPI error on its way through the probes. */
#pragma once

#include "probe.h"

#include "mpi_records.h"

/* The thread's latest error, by which the later probes that it crosses know it again. */
struct error {
	__u64 function; /* the address of its name */
	__u64 object;
	__u64 file_name; /* its address, as the latest MPI_File_open() got it; this outlasts errors
			  */
	__s32 code;
	__u16 op; /* of the probe that saw it first */
	__u16 latest_op;
	__u8 outcome, phase, earlier;
	bool is_communicator;
	__s32 cause, next_cause; /* see mpich_note_statuses() */
};

_Static_assert(sizeof(struct error) <= PRIVATE_WORDS * 8, "it is the thread's private memory");

static __always_inline void begin_error(struct thread *thread, struct error *error, __u64 function,
					__u64 object, __s32 code)
{
	__u64 file_name = error->file_name;
	__s32 cause = error->next_cause;

	*error = (struct error){
		.function = function,
		.object = object,
		.file_name = file_name,
		.code = code,
		.op = thread->head.op,
		.latest_op = thread->head.op,
		.outcome = MPI_UNDECIDED,
		.cause = cause,
	};
}

/* What a probe's arguments have shown. */
enum sighting {
	SIGHTING_NONE,
	SIGHTING_NEW,
	SIGHTING_NOW_FATAL
};
