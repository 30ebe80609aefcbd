/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Every task of a Slurm job is forked by one of the job's slurmstepd. Unlike a cgroup, that holds
 * on every site, and unlike a variable, the job cannot change it.
 */
#pragma once

#include "process.h"

static __always_inline bool current_is_slurm_step(void)
{
	char title[sizeof(settings.slurm_step)];
	void *arguments;

	if (!settings.slurm_step[0] || (__u32)bpf_get_current_uid_gid())
		return false;
	arguments = (void *)BPF_CORE_READ(current_task(), mm, arg_start);
	if (bpf_probe_read_user(title, sizeof(title), arguments))
		return false;
	for (__u32 i = 0; i < sizeof(title) && settings.slurm_step[i]; i++)
		if (title[i] != settings.slurm_step[i])
			return false;
	return true;
}
