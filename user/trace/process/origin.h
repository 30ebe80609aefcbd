/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a process comes from: its rank and job, by its launcher's variables, and its container. */
#pragma once

#include "base/base.h"
#include "records.h"

enum launcher_kind {
	LAUNCHER_NONE,
	LAUNCHER_OPEN_MPI,
	LAUNCHER_HYDRA,
	LAUNCHER_OTHER,
	LAUNCHER_SCHEDULER,
};

struct origin {
	int rank, size; /* -1 where unknown */
	/* Each is empty where unknown. */
	char job[2 * VARIABLE_SIZE], scheduler_job[2 * VARIABLE_SIZE], parent_job[VARIABLE_SIZE];
	char container[72];
	bool is_spawned; /* by MPI_Comm_spawn() */
	bool is_task; /* a launcher has started it as a rank; a batch script has a rank too */
	enum launcher_kind launcher; /* whose rank it has */
};

/*
 * Tells the probes which variables and launchers to look for, and notes the host's namespaces.
 * Returns 0, or a negative errno after a message.
 */
int origin_prepare(struct settings *settings);
/* Takes what the probes would from the process's folder in /proc: its variables and its command. */
int origin_read_variables(int folder, struct process_facts *facts);
/* Likewise its name, its parent and its launcher. */
void origin_read_ancestors(pid_t pid, struct process_facts *facts);
void origin_from_facts(struct origin *origin, const struct process_facts *facts);
/* By the name of a process. */
enum launcher_kind origin_launcher_kind(const char *comm);
