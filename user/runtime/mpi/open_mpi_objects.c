// SPDX-License-Identifier: BSD-2-Clause
/* Reads Open MPI's objects without their types: each points to its class, which has a size. */
#include "inspect/symbols.h"
#include "runtime/mpi/wait.h"

/*
 * These hold from Open MPI 4.0 to 5.0. A debug build has no class where we look, so nothing is
 * read.
 */
#define CLASS_PARENT 8
#define CLASS_SIZE 56
#define CLASS_DEPTH_MAX 12
#define OBJECT_SIZE_MAX 1024
#define REQUEST_COMPLETE 88
#define REQUEST_STATE 96
#define REQUEST_IS_COMPLETE 1
#define REQUEST_IS_ACTIVE 2
/* Of mca_pml_base_request_t. The tag follows the peer. */
#define TRANSFER_PEER_FROM_END 24
#define TRANSFER_PROCESS_FROM_END 16

uint64_t ompi_peek(const struct ompi_process *process, uint64_t address)
{
	uint64_t word;

	return address && read_at(process->memory, address, &word, sizeof(word)) ? word : 0;
}

/* A program may have taken a variable over, and the GOT then leads to it. */
static uint64_t find_variable(const struct ompi_process *process, const struct level_code *code,
			      const char *name)
{
	const Elf64_Sym *symbol = symbol_find(code->file, name);
	uint64_t entry = symbol ? elf_got_entry(code->file, symbol) : 0;

	if (entry)
		return ompi_peek(process, code->bias + entry);
	return symbol ? code->bias + symbol->st_value : 0;
}

bool ompi_process_open(struct ompi_process *process, const struct unwound *stack, int memory)
{
	struct level_code code;

	*process = (struct ompi_process){ .memory = memory };
	for (size_t i = 0; i < stack->count && memory >= 0; i++) {
		if (!stack_code(stack, i, &code))
			continue;
		process->transfer_class =
			find_variable(process, &code, "mca_pml_base_request_t_class");
		if (!process->transfer_class)
			continue;
		process->request_class = find_variable(process, &code, "ompi_request_t_class");
		process->communicator_class =
			find_variable(process, &code, "ompi_communicator_t_class");
		process->world = find_variable(process, &code, "ompi_mpi_comm_world");
		process->comm_null = find_variable(process, &code, "ompi_mpi_comm_null");
		process->local_process =
			ompi_peek(process, find_variable(process, &code, "ompi_proc_local_proc"));
		return true;
	}
	return false;
}

static bool is_a(const struct ompi_process *process, uint64_t object, uint64_t wanted)
{
	uint64_t class = ompi_peek(process, object);

	for (int i = 0; i < CLASS_DEPTH_MAX && class && class != wanted; i++)
		class = ompi_peek(process, class + CLASS_PARENT);
	return class && class == wanted;
}

static uint64_t size_of(const struct ompi_process *process, uint64_t class)
{
	return MIN(ompi_peek(process, class + CLASS_SIZE), OBJECT_SIZE_MAX);
}

/* Versions differ in where a communicator keeps its name, so this looks for MPI_COMM_NULL's. */
static uint64_t find_name(const struct ompi_process *process, uint64_t communicator)
{
	uint64_t size = size_of(process, process->communicator_class);

	for (uint64_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t word = ompi_peek(process, process->comm_null + offset);
		uint64_t pointed = ompi_peek(process, word);

		if (!memcmp(&word, "MPI_COMM", sizeof(word)))
			return communicator + offset;
		if (!memcmp(&pointed, "MPI_COMM", sizeof(pointed)))
			return ompi_peek(process, communicator + offset);
	}
	return 0;
}

void ompi_name_communicator(const struct ompi_process *process, uint64_t communicator,
			    struct mpi_transfer *transfer)
{
	if (communicator == process->world) {
		copy_string(transfer->communicator, "MPI_COMM_WORLD");
		transfer->world_peer = transfer->peer;
	} else if (is_a(process, communicator, process->communicator_class)) {
		if (!read_at(process->memory, find_name(process, communicator),
			     transfer->communicator, sizeof(transfer->communicator)))
			*transfer->communicator = '\0';
		end_string(transfer->communicator);
	}
}

/*
 * A process's name, which is its job and its rank there, follows the list item that it starts with.
 */
static int32_t world_rank_of(const struct ompi_process *process, uint64_t peer)
{
	uint64_t class = ompi_peek(process, process->local_process);
	uint64_t item_class =
		ompi_peek(process, ompi_peek(process, class + CLASS_PARENT) + CLASS_PARENT);
	uint64_t offset = size_of(process, item_class), name = ompi_peek(process, peer + offset);

	if (!offset || !is_a(process, peer, class) ||
	    (uint32_t)name != (uint32_t)ompi_peek(process, process->local_process + offset))
		return -1;
	return (int32_t)(name >> 32);
}

bool ompi_read_request(const struct ompi_process *process, uint64_t request,
		       struct mpi_transfer *transfer)
{
	uint64_t end, peer_and_tag;

	*transfer = TRANSFER_UNKNOWN;
	if (!is_a(process, request, process->request_class) ||
	    ompi_peek(process, request + REQUEST_COMPLETE) == REQUEST_IS_COMPLETE ||
	    (uint32_t)ompi_peek(process, request + REQUEST_STATE) != REQUEST_IS_ACTIVE)
		return false;
	if (!is_a(process, request, process->transfer_class))
		return true;
	end = request + size_of(process, process->transfer_class);
	peer_and_tag = ompi_peek(process, end - TRANSFER_PEER_FROM_END);
	transfer->peer = (int32_t)peer_and_tag;
	transfer->tag = (int32_t)(peer_and_tag >> 32);
	if (transfer->peer >= 0)
		transfer->world_peer =
			world_rank_of(process, ompi_peek(process, end - TRANSFER_PROCESS_FROM_END));
	for (uint64_t at = request + size_of(process, process->request_class); at < end;
	     at += sizeof(at)) {
		if (is_a(process, ompi_peek(process, at), process->communicator_class)) {
			ompi_name_communicator(process, ompi_peek(process, at), transfer);
			break;
		}
	}
	return true;
}
