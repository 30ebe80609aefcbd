/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Reads errors from MPICH and its derivatives. */
#pragma once

#include "loop.h"
#include "mpi_error.h"

/* Eight characters as a little-endian word. */
#define TEXT_WAITALL 0x206c6c6174696177ULL /* "waitall " */
#define TEXT_TESTALL 0x206c6c6174736574ULL /* "testall " */
#define TEXT_WAITSOME 0x656d6f7374696177ULL
#define TEXT_TESTSOME 0x656d6f7374736574ULL
#define TEXT_CALL_ERRHANDLER 0x72655f6c6c61635fULL /* "_call_er" */

/*
 * Goes backwards, as MPICH leaves MPI_ERROR unset for null requests before the failed one. The
 * cursor's slot is the size of a status, and its flags are MPI_ERR_PENDING.
 */
__noinline int try_previous_status(void)
{
	struct thread *thread = current_thread();
	struct cursor *cursor;
	__u32 code;

	if (!thread || !thread->cursor.end)
		return 1;
	cursor = &thread->cursor;
	if (bpf_probe_read_user(&code, sizeof(code),
				(void *)(cursor->base + --cursor->end * cursor->slot)))
		return 1;
	cursor->found = code == cursor->flags ? 0 : code;
	return cursor->found != 0;
}

DEFINE_LONG_LOOP(find_failed_status, try_previous_status)

/*
 * MPI_Waitall() and its kin, having failed, are about to call MPIR_Err_create_code(code, ...). On
 * the stack are a format such as "**mpi_waitall %d %p %p", and then their own arguments.
 */
static __always_inline __s32 mpich_note_statuses(struct thread *thread, struct site *site)
{
	struct mpich_layout *layout = (void *)site->params;
	__u64 words[6], name, statuses;
	__u32 count;

	if ((__s32)thread->args[0] != layout->in_status ||
	    !read_memory(words, sizeof(words), thread->sp))
		return 0;
	name = read_value(__u64, words[0] + sizeof("**mpi_") - 1);
	if (name == TEXT_WAITALL || name == TEXT_TESTALL) {
		count = words[1];
		statuses = name == TEXT_WAITALL ? words[3] : words[4];
	} else if (name == TEXT_WAITSOME || name == TEXT_TESTSOME) {
		count = read_value(__u32, words[3]);
		statuses = words[5];
	} else {
		return 0;
	}
	thread->cursor = (struct cursor){
		.base = statuses + layout->status_error,
		.end = count,
		.slot = layout->status_size,
		.flags = layout->pending,
	};
	find_failed_status();
	return (__s32)thread->cursor.found;
}

/* Whether the function that now reports @error under this @name is only passing it on. */
static __always_inline bool mpich_passes_on(const struct error *error, __u16 op, __u64 name)
{
	if (error->latest_op >= MPICH_OP_RETURN_GROUP)
		return error->latest_op < op && error->function == name;
	/* Before 4.0, MPI_Comm_call_errhandler() and its kin leave a fatal error to these. */
	for (__u64 at = sizeof("MPI_Win") - 1; at < sizeof("PMPI_Session") && !error->function;
	     at++)
		if (peek(name + at) == TEXT_CALL_ERRHANDLER)
			return true;
	return false;
}

static __always_inline enum sighting mpich_sight(struct thread *thread, struct site *site,
						 struct error *error)
{
	bool pending = error->outcome == MPI_UNDECIDED;
	__u64 *args = thread->args;

	switch (site->op) {
	case MPICH_OP_STATUSES:
		error->next_cause = mpich_note_statuses(thread, site);
		return SIGHTING_NONE;
	case MPICH_OP_UNINITIALIZED: /* (function) */
		begin_error(thread, error, args[0], 0, 0);
		error->phase = MPI_NOT_RUNNING;
		error->outcome = MPI_FATAL;
		return SIGHTING_NEW;
	case MPICH_OP_FATAL_BRANCH: /* amid a function, so without arguments */
		return pending ? SIGHTING_NOW_FATAL : SIGHTING_NONE;
	case MPICH_OP_FATAL: /* (communicator, function, code) */
		if (pending && error->code == (__s32)args[2])
			return SIGHTING_NOW_FATAL;
		begin_error(thread, error, args[1], args[0], (__s32)args[2]);
		error->is_communicator = true;
		error->outcome = MPI_FATAL;
		return SIGHTING_NEW;
	case MPICH_OP_CALL_COMM_HANDLER ... MPICH_OP_RETURN_FILE: /* (handle, code) */
		begin_error(thread, error, 0, args[0], (__s32)args[1]);
		/* Some of MPI-IO returns through here when it has succeeded. */
		return error->code || site->op != MPICH_OP_RETURN_FILE ? SIGHTING_NEW :
									 SIGHTING_NONE;
	default: /* (object, function, code) */
		if (pending && error->code == (__s32)args[2] &&
		    mpich_passes_on(error, site->op, args[1])) {
			error->latest_op = site->op;
			return SIGHTING_NONE;
		}
		begin_error(thread, error, args[1], args[0], (__s32)args[2]);
		error->is_communicator = site->op == MPICH_OP_RETURN_COMM;
		return SIGHTING_NEW;
	}
}

/* A code also holds its place in the ring, which differs from one error to the next. */
static __always_inline __s32 mpich_kind_of_code(__s32 code)
{
	return code & MPICH_CODE_IS_USERS ? code : code & MPICH_CODE_KIND_MASK;
}

static __always_inline void mpich_read_name(struct site *site, struct mpi_record *record,
					    __u64 communicator)
{
	struct mpich_layout *layout = (void *)site->params;

	if (!communicator)
		return;
	record->handle = peek(communicator);
	if (layout->name_offset && record->handle)
		record->has_name = read_text(record->communicator, sizeof(record->communicator),
					     communicator + layout->name_offset);
}

/* Sends the ring's entry @index and those that led to it. */
__noinline int mpich_send_chain(__u64 ring_address, __u32 index)
{
	for (int i = 0; i < MPICH_CHAIN_MAX; i++) {
		__u64 offset = index * sizeof(struct mpich_ring_entry);
		__u32 previous = peek(ring_address + offset) >> 32;

		send_memory(BLOB_DATA, ring_address, offset, sizeof(struct mpich_ring_entry));
		if (previous <= MPICH_CLASS_MASK)
			break;
		index = MPICH_RING_INDEX(previous);
	}
	return 0;
}

static __always_inline void mpich_read_code(struct thread *thread, struct site *site,
					    struct mpi_record *record)
{
	struct mpich_layout *layout = (void *)site->params;
	__u64 ring_address = data_address(thread, site, layout->ring);
	__s32 code = record->cause ?: record->code;
	__u32 index = MPICH_RING_INDEX(code);

	if (!ring_address)
		return;
	/* MPI_ERR_IN_STATUS has no entry, but the request that failed may just have made one. */
	if (code == layout->in_status && layout->ring_next) {
		index = peek(data_address(thread, site, layout->ring_next)) - 1;
		index %= MPICH_RING_ENTRIES;
		record->newest_entry = (__s16)index;
	} else if (code <= MPICH_CLASS_MASK || code & MPICH_CODE_IS_USERS) {
		return;
	}
	mpich_send_chain(ring_address, index);
}
