// SPDX-License-Identifier: BSD-2-Clause
/* Says of a thread's stack which MPI call it is in, and whom that waits for. */
#include "runtime/mpi/thread.h"

#include "runtime/mpi/wait.h"

static bool has_runtime_frame(const struct stack *stack)
{
	vec_for_each(frame, &stack->frames)
		if (frame->is_runtime)
			return true;
	return false;
}

static void add_peers(const struct mpi_wait *wait, struct value *fields)
{
	struct value *peers;

	if (wait->common.world_peer >= 0) {
		value_add_int(fields, "peer", wait->common.world_peer);
	} else if (wait->peer_count) {
		peers = value_add_array(fields, "peers");
		for (uint32_t i = 0; i < MIN(wait->peer_count, WAIT_PEERS_MAX); i++)
			value_add_int(peers, NULL, wait->peers[i]);
	} else if (wait->common.peer >= 0) {
		value_add_int(fields, "peer_in_communicator", wait->common.peer);
	}
}

void mpi_describe_thread(const struct hit *hit, const struct stack *stack, bool is_alive,
			 struct value *fields)
{
	bool is_inside = stack && has_runtime_frame(stack);
	__auto_close int folder =
		is_inside && is_alive ? procfs_open(hit->process->traced->pid) : -1;
	__auto_close int memory = folder < 0 ? -1 : openat(folder, "mem", O_RDONLY | O_CLOEXEC);
	struct mpi_wait wait;

	if (!stack || !frames_inspect(hit, inspect_mpi_wait, memory, &wait, sizeof(wait)))
		return;
	end_string(wait.function);
	end_string(wait.common.communicator);
	value_add_string(fields, "function", wait.function);
	add_peers(&wait, fields);
	if (wait.common.tag >= 0)
		value_add_int(fields, "tag", wait.common.tag);
	if (*wait.common.communicator)
		value_add_string(fields, "communicator", wait.common.communicator);
}
