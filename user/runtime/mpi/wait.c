// SPDX-License-Identifier: BSD-2-Clause
/* In the inspector: what the arguments of an MPI call say of whom it waits for. */
#include "runtime/mpi/wait.h"

#include "inspect/symbols.h"
#include "runtime/mpi/names.h"

#define NONE (-1)
#define REQUESTS_MAX 4096
#define WAITING_FRAMES 2
/* MPICH's predefined datatypes have this in their top byte, and their size in the second lowest. */
#define MPICH_PREDEFINED_TYPE 0x4c
/* No transport waits for the receiver of a message this small. */
#define EAGER_SIZE 128

/* The numbers of a function's arguments. */
struct signature {
	const char *name; /* after "MPI_" */
	int communicator, peer; /* the tag follows the peer */
	int also_sends_to;
	int requests; /* a count precedes them, unless they are the first */
};

#define TRANSFER(name, communicator, peer)           \
	{                                            \
		name, communicator, peer, NONE, NONE \
	}
#define COLLECTIVE(name, communicator) TRANSFER(name, communicator, NONE)
#define COMPLETION(name, requests)               \
	{                                        \
		name, NONE, NONE, NONE, requests \
	}

/* clang-format off */
static const struct signature signatures[] = {
	TRANSFER("Send", 5, 3), TRANSFER("Ssend", 5, 3), TRANSFER("Rsend", 5, 3),
	TRANSFER("Recv", 5, 3), TRANSFER("Probe", 2, 0), TRANSFER("Mprobe", 2, 0),
	TRANSFER("Iprobe", 2, 0), TRANSFER("Improbe", 2, 0),
	{ "Sendrecv", 10, 8, 3, NONE }, { "Sendrecv_replace", 7, 5, 3, NONE },
	COMPLETION("Wait", 0), COMPLETION("Waitall", 1), COMPLETION("Waitany", 1),
	COMPLETION("Waitsome", 1), COMPLETION("Test", 0), COMPLETION("Testall", 1),
	COMPLETION("Testany", 1), COMPLETION("Testsome", 1),
	COLLECTIVE("Barrier", 0), COLLECTIVE("Bcast", 4), COLLECTIVE("Reduce", 6),
	COLLECTIVE("Allreduce", 5), COLLECTIVE("Scan", 5), COLLECTIVE("Exscan", 5),
	COLLECTIVE("Reduce_scatter", 5), COLLECTIVE("Reduce_scatter_block", 5),
	COLLECTIVE("Gather", 7), COLLECTIVE("Gatherv", 8), COLLECTIVE("Scatter", 7),
	COLLECTIVE("Scatterv", 8), COLLECTIVE("Allgather", 6), COLLECTIVE("Allgatherv", 7),
	COLLECTIVE("Alltoall", 6), COLLECTIVE("Alltoallv", 8), COLLECTIVE("Alltoallw", 8),
	COLLECTIVE("Comm_dup", 0), COLLECTIVE("Comm_split", 0), COLLECTIVE("Comm_split_type", 0),
	COLLECTIVE("Comm_create", 0), COLLECTIVE("Cart_create", 0), COLLECTIVE("File_open", 0),
	COLLECTIVE("Win_create", 4), COLLECTIVE("Win_allocate", 3),
};
/* clang-format on */

struct call {
	const struct unwound *stack;
	struct mpi_call found;
	const struct signature *signature;
	struct arguments *arguments;
	struct ompi_process ompi;
	bool can_read_ompi;
	struct mpi_wait wait;
};

static const struct signature *signature_of(const char *function)
{
	for (const struct signature *signature = signatures;
	     signature < signatures + ARRAY_SIZE(signatures); signature++) {
		const char *name = function + strlen("MPI_");
		size_t length = strlen(signature->name);

		/* With _c, a function takes larger counts in the same places. */
		if (!strncmp(name, signature->name, length) &&
		    (!name[length] || !strcmp(name + length, "_c")))
			return signature;
	}
	return NULL;
}

static struct recovered argument(struct call *call, int number)
{
	return number == NONE || !call->found.has_arguments ?
		       (struct recovered){} :
		       arguments_get(call->arguments, number);
}

/* Negative if it is not known. */
static int32_t number_argument(struct call *call, int number)
{
	struct recovered found = argument(call, number);

	return found.is_known ? (int32_t)found.value : NONE;
}

/* Open MPI's handles are addresses of variables, which the program may have taken over. */
static bool is_variable(const struct unwound *stack, uint64_t address, const char *name)
{
	struct level_code code;

	for (size_t i = 0; i <= stack->count; i++) {
		const Elf64_Sym *symbol = NULL;

		if (i < stack->count ? stack_code(stack, i, &code) : stack_program(stack, &code))
			symbol = symbol_find(code.file, name);
		if (symbol && code.bias + symbol->st_value == address)
			return true;
	}
	return false;
}

static struct mpi_transfer transfer_of(struct call *call, int peer)
{
	struct recovered communicator = argument(call, call->signature->communicator);
	bool is_pointer = communicator.is_known && !communicator.is_narrow;
	const char *name =
		communicator.is_known ? mpi_predefined_communicator(communicator.value) : NULL;
	struct mpi_transfer transfer = TRANSFER_UNKNOWN;

	if (peer != NONE) {
		transfer.peer = number_argument(call, peer);
		transfer.tag = number_argument(call, peer + 1);
	}
	if (!name && is_pointer && call->can_read_ompi)
		ompi_name_communicator(&call->ompi, communicator.value, &transfer);
	else if (!name && is_pointer &&
		 is_variable(call->stack, communicator.value, "ompi_mpi_comm_world"))
		name = "MPI_COMM_WORLD";
	if (name)
		copy_string(transfer.communicator, name);
	if (name && !strcmp(name, "MPI_COMM_WORLD"))
		transfer.world_peer = transfer.peer;
	return transfer;
}

static void add_transfer(struct mpi_wait *wait, const struct mpi_transfer *transfer)
{
	struct mpi_transfer *common = &wait->common;
	size_t index = 0;

	if (!wait->transfer_count++)
		*common = *transfer;
	if (strcmp(common->communicator, transfer->communicator) != 0) {
		*common->communicator = '\0';
		common->peer = NONE;
	}
	common->peer = common->peer == transfer->peer ? common->peer : NONE;
	common->world_peer = common->world_peer == transfer->world_peer ? common->world_peer : NONE;
	common->tag = common->tag == transfer->tag ? common->tag : NONE;
	while (index < wait->peer_count && wait->peers[index] != transfer->world_peer)
		index++;
	if (index == wait->peer_count && index < WAIT_PEERS_MAX && transfer->world_peer >= 0)
		wait->peers[wait->peer_count++] = transfer->world_peer;
}

static void add_given_requests(struct call *call)
{
	int first = call->signature->requests;
	struct recovered array = argument(call, first);
	int32_t count = first ? number_argument(call, first - 1) : 1;
	struct mpi_transfer transfer;

	for (int32_t i = 0;
	     array.is_known && !array.is_narrow && i < count && count <= REQUESTS_MAX; i++)
		if (ompi_read_request(&call->ompi,
				      ompi_peek(&call->ompi, array.value + i * sizeof(uint64_t)),
				      &transfer))
			add_transfer(&call->wait, &transfer);
}

static bool is_among(const struct stack_level *level, uint64_t value)
{
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (level->values[i] == value)
			return true;
	return false;
}

/*
 * The request that a blocking call has made is in a register of the frames that wait for it. The
 * program's own are passed over, and so is whatever the progress engine is busy with further in.
 */
static void add_held_requests(struct call *call, const struct mpi_transfer *asked)
{
	const struct unwound *stack = call->stack;
	size_t outside = MIN(call->found.level + call->found.is_own, stack->count - 1);
	struct mpi_transfer transfer;

	for (size_t level = outside; level-- && outside - level <= WAITING_FRAMES;) {
		for (int i = 0; i < ARCH_REGISTERS && stack->levels[level].has_registers; i++) {
			uint64_t value = stack->levels[level].values[i];

			if (ARCH_KEPT_REGISTERS & 1ULL << i &&
			    !is_among(&stack->levels[outside], value) &&
			    ompi_read_request(&call->ompi, value, &transfer) &&
			    transfer.peer >= 0 &&
			    (!asked || asked->peer < 0 || asked->peer == transfer.peer))
				add_transfer(&call->wait, &transfer);
		}
	}
}

/* Whether the sending half of MPI_Sendrecv is surely over. */
static bool has_sent(struct call *call)
{
	struct recovered destination = argument(call, call->signature->also_sends_to);
	uint32_t count = number_argument(call, 1), type = number_argument(call, 2);
	struct level_code code;

	if (destination.is_known && (int32_t)destination.value < 0)
		return true;
	if (argument(call, 2).is_narrow && type >> 24 == MPICH_PREDEFINED_TYPE &&
	    (uint64_t)count * (type >> 8 & 0xff) <= EAGER_SIZE)
		return true;
	/* Open MPI sends with a blocking call, and only then waits for the receive. */
	for (size_t level = 0; level < call->found.level; level++)
		if (stack_code(call->stack, level, &code) &&
		    !strcmp(stack_symbol(&code, code.instruction) ?: "",
			    "ompi_request_default_wait"))
			return true;
	return false;
}

/* A thread that has left the call may have used its requests for something else since. */
static bool is_still_in_call(const struct call *call)
{
	const struct unwound *stack = call->stack;
	const struct stack_level *outside =
		&stack->levels[MIN(call->found.level + call->found.is_own, stack->count - 1)];

	return !ARCH_CALL_PUSHES || ompi_peek(&call->ompi, outside->values[ARCH_SP_REGISTER] -
								   ARCH_CALL_PUSHES) == outside->ip;
}

static void describe(struct call *call)
{
	const struct signature *signature = call->signature;
	struct mpi_transfer asked = transfer_of(call, signature->peer);
	bool may_be_sending = signature->also_sends_to != NONE && !has_sent(call);

	if (call->can_read_ompi && signature->requests != NONE)
		add_given_requests(call);
	else if (call->can_read_ompi && signature->peer != NONE &&
		 (asked.world_peer < 0 || asked.tag < 0 || may_be_sending) &&
		 !strcasestr(signature->name, "probe"))
		add_held_requests(call, may_be_sending ? NULL : &asked);
	if (call->wait.transfer_count && is_still_in_call(call))
		return;
	call->wait.transfer_count = call->wait.peer_count = 0;
	add_transfer(&call->wait, &asked);
	if (may_be_sending) {
		asked = transfer_of(call, signature->also_sends_to);
		add_transfer(&call->wait, &asked);
	}
}

int inspect_mpi_wait(const struct inspect_input *input)
{
	__auto_free struct unwound *stack = stack_unwind(input);
	struct call call = { .stack = stack, .wait.common = TRANSFER_UNKNOWN };

	if (!stack->count || !mpi_find_call(stack, &call.found))
		return -ENOENT;
	copy_string(call.wait.function, call.found.function);
	call.signature = signature_of(call.wait.function);
	if (call.signature) {
		call.arguments = arguments_new(stack, call.found.level, call.found.is_own);
		call.can_read_ompi = ompi_process_open(&call.ompi, stack, input->files[0]);
		describe(&call);
		free(call.arguments);
	}
	buf_put(input->answer, &call.wait, sizeof(call.wait));
	return 0;
}
