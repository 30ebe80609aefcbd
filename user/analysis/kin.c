// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/kin.h"

#include "event/meaning.h"

/* A rank of a job on a host, which several processes may claim. */
struct seat {
	struct seat_id {
		const char *host;
		int rank;
		unsigned int job; /* a hash of its name */
		long launcher;
	} id;
	struct report_process *holder; /* the latest that uses MPI, or else the eldest */
	size_t users;
	UT_hash_handle hh;
};

static struct report_process *relative(const struct processes *processes,
				       const struct report_process *process, long pid)
{
	const struct process_id id = { process->id.host, pid };
	struct report_process *found;

	HASH_FIND(hh, processes->index, &id, sizeof(id), found);
	return found && found != process && !found->ended ? found : NULL;
}

static bool is_mpi_launcher(const char *comm)
{
	return comm && (starts_with(comm, "mpi") || starts_with(comm, "hydra") ||
			starts_with(comm, "orte") || starts_with(comm, "prte"));
}

static bool is_torchrun(const char *comm)
{
	return comm && (starts_with(comm, "torchrun") || starts_with(comm, "pt_elastic"));
}

static void join_launch(struct processes *processes, struct report_process *process, long launcher)
{
	const struct launch_id id = { { process->id.host, launcher },
				      process->size,
				      process->is_spawned };

	HASH_FIND(hh, processes->launches, &id, sizeof(id), process->launch);
	if (!process->launch) {
		process->launch = xzalloc(sizeof(*process->launch));
		process->launch->id = id;
		HASH_ADD(hh, processes->launches, id, sizeof(id), process->launch);
	}
	process->launch->users++;
	ranks_add(&process->launch->ranks, process->rank);
}

void kin_add_start(struct processes *processes, struct report_process *process,
		   const struct event *start)
{
	const struct value *launcher = value_get(&start->fields, "launcher");
	long launcher_pid = value_int(launcher, "pid", 0);
	struct report_process *parent =
		relative(processes, process, value_int(&start->fields, "parent", 0));
	struct report_process *above = relative(processes, process, launcher_pid);

	process->life.has_mpi_launcher = is_mpi_launcher(value_string(launcher, "comm"));
	process->life.has_torchrun = is_torchrun(value_string(launcher, "comm"));
	process->is_child = parent && parent->rank == process->rank;
	if (process->rank == RANK_UNKNOWN)
		return;
	/* torchrun maps the runtimes too, and fails with its workers. */
	if (above && above->rank != process->rank)
		above->is_launcher = true;
	if (process->is_child && parent->launch)
		launcher_pid = parent->launch->id.launcher.pid;
	if (launcher_pid)
		join_launch(processes, process, launcher_pid);
}

void kin_take_seat(struct processes *processes, struct report_process *process)
{
	struct seat_id id = { process->id.host, process->rank, 0,
			      process->launch ? process->launch->id.launcher.pid : 0 };
	struct seat *seat = process->seat;

	if (!seat) {
		HASH_VALUE(process->job ?: "", strlen(process->job ?: ""), id.job);
		HASH_FIND(hh, processes->seats, &id, sizeof(id), seat);
	}
	if (!seat) {
		seat = xzalloc(sizeof(*seat));
		seat->id = id;
		HASH_ADD(hh, processes->seats, id, sizeof(id), seat);
	}
	seat->users += !process->seat;
	process->seat = seat;
	if (!seat->holder || process->life.uses_mpi)
		seat->holder = process;
}

struct report_process *kin_rank_behind(const struct report_process *process)
{
	struct report_process *rank = process->seat ? process->seat->holder : NULL;

	if (!rank || rank == process || process->life.uses_mpi)
		return NULL;
	if (!rank->life.uses_mpi)
		return process->is_child ? rank : NULL;
	/* Under one launcher, it may also be a step of the rank's script, before or after it. */
	if (process->launch && process->life.has_mpi_launcher)
		return rank;
	return (!rank->life.initialized || rank->first <= process->last) &&
			       (!rank->ended || process->last <= rank->last + NS_PER_S) ?
		       rank :
		       NULL;
}

void kin_forget(struct processes *processes, struct report_process *process)
{
	struct launch *launch = process->launch;
	struct seat *seat = process->seat;

	if (seat && seat->holder == process)
		seat->holder = NULL;
	if (seat && !--seat->users && processes->seats) {
		HASH_DEL(processes->seats, seat);
		free(seat);
	}
	if (launch && !--launch->users && processes->launches) {
		HASH_DEL(processes->launches, launch);
		free(launch->ranks.items);
		free(launch);
	}
}
