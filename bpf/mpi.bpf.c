// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* MPI: errors, aborts, and the calls that begin and end a rank. No probe is on a communication. */
#include "mpi_mpich.h"
#include "mpi_openmpi.h"
#include "storm.h"

#define TEXT_FILE_OPEN 0x6e65706f5f656c69ULL /* "ile_open" as a little-endian word */

static __always_inline bool is_mpich(__u16 op)
{
	return op >= MPICH_OP_ABORT;
}

static __always_inline struct mpi_record *new_mpi_record(struct thread *thread, __u8 kind)
{
	struct mpi_record *record = new_record(thread, struct mpi_record, kind);

	record->class = record->newest_entry = MPI_UNKNOWN;
	return record;
}

/* Fills the scratch memory with the record of the thread's latest error. */
static __noinline void describe_error(struct thread *thread, struct site *site, struct error *error)
{
	struct mpi_record *record = new_mpi_record(thread, MPI_RECORD_ERROR);
	__u64 communicator = error->is_communicator ? error->object : 0;

	record->head.op = error->op;
	record->code = error->code;
	record->cause = error->cause;
	record->outcome = error->outcome;
	record->phase = error->phase;
	if (error->op == MPICH_OP_CALL_COMM_HANDLER)
		record->handle = error->object;
	read_text(record->function, sizeof(record->function), error->function);
	if (error->phase != MPI_RUNNING)
		return;
	if (error->op == MPICH_OP_RETURN_FILE ||
	    peek(error->function + sizeof("MPI_F") - 1) == TEXT_FILE_OPEN)
		send_text(error->file_name);
	if (is_mpich(error->op)) {
		mpich_read_name(site, record, communicator);
		mpich_read_code(thread, site, record);
	} else {
		ompi_read_name(thread, site, record, communicator);
		ompi_read_code(thread, site, record);
	}
}

static __always_inline void on_error(struct thread *thread, struct site *site, struct pt_regs *regs)
{
	struct error *error = private_of(thread, thread);
	struct mpi_record *record = (void *)thread->scratch;
	__u8 earlier = MPI_EARLIER_NONE;
	struct storm_key key = {};
	struct storm *storm = NULL;
	enum sighting sighting;

	sighting = is_mpich(site->op) ? mpich_sight(thread, site, error) :
					ompi_sight(thread, site, error);
	if (sighting == SIGHTING_NONE)
		return;
	if (sighting == SIGHTING_NOW_FATAL) {
		error->outcome = MPI_FATAL;
		earlier = error->earlier;
	}
	if (error->outcome != MPI_FATAL) {
		/* Without a name, the return address tells functions apart. */
		key.function = error->function ?: peek(thread->sp) + error->op;
		key.code = is_mpich(site->op) ? mpich_kind_of_code(error->code) : error->code;
		storm = find_storm(thread, &key);
	}
	if (storm && !storm_wants_sample(thread, storm)) {
		storm_note(thread, storm, error->object, false);
		error->earlier = MPI_EARLIER_COUNTED;
		return;
	}

	/* Only the stack names the function in which an MPI-IO error arose. */
	if (stack_wanted(true) || error->op == MPICH_OP_RETURN_FILE)
		send_stack(thread, regs, 0);
	describe_error(thread, site, error);
	record->earlier = earlier;
	record->stack_is_for_name = !stack_wanted(true);
	if (storm)
		record->key = key;
	if (send(record, sizeof(*record), SHARE_ALL, CAN_WAIT)) {
		error->earlier = MPI_EARLIER_SENT;
		if (storm)
			storm_note(thread, storm, error->object, true);
	} else if (storm && !storm->samples) {
		/* The collector would never learn of this key. */
		bpf_map_delete_elem(&storms, &key);
	}
}

static __always_inline void on_call(struct thread *thread, struct site *site, struct pt_regs *regs)
{
	__u16 op = thread->head.op;
	struct mpi_record *record;
	__u64 *args = thread->args;

	if (stack_wanted(op == OMPI_OP_ABORT || op == MPICH_OP_ABORT))
		send_stack(thread, regs, 0);
	record = new_mpi_record(thread, MPI_RECORD_CALL);
	switch (op) {
	case MPI_OP_ADD_CLASS: /* (class *) */
		record->class = read_value(__s32, args[0]);
		break;
	case MPI_OP_ADD_CODE: /* (class, code *) */
		record->class = (__s32)args[0];
		record->code = read_value(__s32, args[1]);
		break;
	case MPI_OP_ADD_STRING: /* (code, string) */
		record->code = (__s32)args[0];
		send_text(args[1]);
		break;
	case OMPI_OP_ABORT: /* (communicator, code) */
	case MPICH_OP_ABORT:
		record->code = (__s32)args[1];
		record->handle = args[0];
		if (site && op == OMPI_OP_ABORT)
			ompi_read_name(thread, site, record, args[0]);
		break;
	}
	send(record, sizeof(*record), SHARE_EVIDENCE, CAN_WAIT);
}

/* opal_show_help(file, topic, flag, "MPI_INIT", "MPI_INIT", what has failed, why, code) */
static __always_inline void on_failing_init(struct thread *thread, struct pt_regs *regs)
{
	struct mpi_record *record = new_mpi_record(thread, MPI_RECORD_CALL);

	read_text(record->function, sizeof(record->function), REG_SIXTH_ARGUMENT(regs));
	read_text(record->text, sizeof(record->text), peek(thread->sp));
	send(record, sizeof(*record), SHARE_EVIDENCE, CAN_WAIT);
}

PROBE(mpi_entry)
{
	struct site *site = current_site(regs);
	struct thread *thread = begin_entry(regs, site);

	if (!thread)
		return 0;
	if (site->returns != RETURN_UNSEEN)
		await_return(thread, site);
	else if (site->op == MPI_OP_FILE_OPEN)
		((struct error *)private_of(thread, thread))->file_name = thread->args[1];
	else if (site->op == OMPI_OP_INIT_FAILS)
		on_failing_init(thread, regs);
	else if (site->op <= OMPI_OP_ABORT || site->op == MPICH_OP_ABORT)
		on_call(thread, site, regs);
	else
		on_error(thread, site, regs);
	return 0;
}

PROBE(mpi_return)
{
	struct thread *thread = current_thread();

	if (begin_return(thread, regs) && !(__s32)REG_RESULT(regs))
		on_call(thread, NULL, regs);
	return 0;
}
