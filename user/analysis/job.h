/* SPDX-License-Identifier: BSD-2-Clause */
/* One job: what its processes have left, merged. */
#pragma once

#include "analysis/processes.h"

/* Processes that ended in the same way. */
struct cause {
	struct incident *first;
	struct ranks ranks;
	size_t processes;
	bool has_one_caller;
};

enum fate {
	FATE_FAULT,
	FATE_KILLED,
	FATE_LOST_PEER,
	FATE_BAD_STATUS,
	FATE_UNFINALIZED,
	FATE_RUNNING,
	FATES,
};

struct job {
	const char *name, *host; /* the host of the process added last */
	char comm[16];
	struct job_labels labels;
	int size, foreign_size;
	bool several_hosts, is_spawned;
	uint64_t start; /* of the process added first; the place among its namesakes */
	uint64_t born, last, processes, ended_well;
	struct ranks ranks, mpi_ranks, fates[FATES];
	struct ranks launched; /* also those that its launches will still bring */
	struct ranks finalized;
	bool uses_mpi;
	VEC(uint64_t) members; /* the serials of its processes, only for a journal */

	VEC(struct cause) causes;
	struct sites sites;
	uint64_t errors_given_up_on;
	struct incident *swallowed, *warning;
	bool is_warning_of_suspect;
	struct stalls stalls;
	VEC(struct snapshot) snapshots;

	struct job *parent; /* that spawned it */
	struct verdict {
		const char *kind; /* NULL for a job that is not in trouble */
		const struct cause *cause; /* where ranks are to blame */
		const struct job *culprit; /* a spawned or spawning job that took this one along */
	} verdict;
};

/* Takes over what it needs of the process. */
void job_add(struct job *job, struct report_process *process, struct quota *snapshot_quota);
/* Call it once, when all its processes have been added. */
void job_settle(struct job *job);
void job_describe(struct job *job, struct value *entry);
void job_free(struct job *job);

static inline bool job_lacks_ranks(const struct job *job)
{
	return job->ranks.count && ranks_count(&job->ranks) < (size_t)job->size;
}
