/* SPDX-License-Identifier: BSD-2-Clause */
/* Which processes are traced. The kernel follows their forks; this finds those already running. */
#pragma once

#include "trace/process/process.h"

enum trace_mode {
	MODE_COMMAND,
	MODE_PID,
	MODE_ALL
};

/* Narrows MODE_ALL. @path is a folder, or a path as /proc/PID/cgroup shows it. Logs a failure. */
int targets_limit_to_cgroup(const char *path, struct settings *settings);
/* Narrows MODE_ALL to what Slurm starts for a job. */
void targets_limit_to_slurm_job(uint32_t job, struct settings *settings);
/* Traces the @pids with all their descendants, or in MODE_ALL everything. Logs a failure. */
int targets_begin(enum trace_mode mode, const pid_t *pids, size_t count);
/* Reads every target's mappings anew, after notices of them were lost. */
void targets_reread(void);
bool targets_remain(void);
bool targets_are_all(void);
/* Whether a running process is within the cgroup and the Slurm job, if there are any. */
bool targets_include(pid_t pid);

/* Lists a process and its mappings from /proc. Call it without the lock. */
void targets_seed(pid_t pid);
/* Has @function called for each new mapping, with the lock held. */
typedef void mapping_fn(struct traced_process *process, struct mapping *mapping, void *context);
void targets_on_mapping(mapping_fn *function, void *context);
/* Adds a mapping. Call it with the lock. */
void targets_map(struct traced_process *process, const struct mapping_notice *notice,
		 uint64_t time);
