/* SPDX-License-Identifier: BSD-2-Clause */
/* How the processes of one host are related: who launched them, and which of them is the rank. */
#pragma once

#include "analysis/processes.h"

/* Takes its process.start. */
void kin_add_start(struct processes *processes, struct report_process *process,
		   const struct event *start);
/* Call it when the process has a rank, and again when it turns out to use MPI. */
void kin_take_seat(struct processes *processes, struct report_process *process);
/*
 * What a rank forks inherits its variables and its libraries, and so looks like that rank. So does
 * a wrapper. Returns the rank itself for such a process, and otherwise NULL.
 */
struct report_process *kin_rank_behind(const struct report_process *process);
void kin_forget(struct processes *processes, struct report_process *process);
