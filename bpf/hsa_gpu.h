/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Tells the collector of a process's GPUs, once, from the list in ROCr's Runtime object. */
#pragma once

#include "hsa_search.h"

/* The list is a std::vector, at word 34 in ROCr 5.2 and 47 in 7.2. */
#define RUNTIME_WORDS 128
#define OVERRIDE_VARIABLE "HSA_OVERRIDE_GFX_VERSION="
#define VARIABLES_SEARCHED 1024
/* A bit that no address has. */
#define FOUND (1ULL << 63)

__noinline int is_gpu_agent(__u64 address)
{
	for (int at = AGENT_IDS_FIRST; at < AGENT_IDS_LAST && may_be_pointer(address); at += 4)
		if ((__u16)peek(address + at) == AMD_VENDOR_ID)
			return true;
	return false;
}

/* How many GPUs the vector at @at holds, if it is one of them. */
__noinline int count_gpus(__u64 at)
{
	__u64 first = peek(at), size = peek(at + 8) - first;

	if (!may_be_pointer(first) || size % 8 || size > GPUS_MAX * 8 || !is_gpu_agent(peek(first)))
		return 0;
	return size / 8;
}

/* Returns the address of the next variable, or if this is the override, FOUND and its value's. */
__noinline __u64 pass_variable(__u64 at)
{
	struct thread *thread = current_thread();
	const char *text;
	long size;

	if (!thread)
		return 0;
	text = (void *)thread->scratch;
	size = bpf_probe_read_user_str(thread->scratch, SCRATCH_SIZE, (void *)at);
	if (size <= 0)
		return 0;
	for (__u32 i = 0; i < sizeof(OVERRIDE_VARIABLE) - 1; i++)
		if (text[i] != OVERRIDE_VARIABLE[i])
			return at + (size < SCRATCH_SIZE ? size : size - 1);
	return FOUND | (at + sizeof(OVERRIDE_VARIABLE) - 1);
}

/* The address of the override's value, or 0. Before 6.3, ROCr keeps no trace of it. */
__noinline __u64 find_override(void)
{
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	__u64 at = BPF_CORE_READ(mm, env_start), end = BPF_CORE_READ(mm, env_end);

	for (int i = 0; i < VARIABLES_SEARCHED && at && at < end; i++)
		at = pass_variable(at);
	return at & FOUND ? at & ~FOUND : 0;
}

__noinline int send_gpu(__u64 agent, __u32 index, __u64 override)
{
	__u64 target = search(agent, SEARCH_WORDS_MAX, WANT_TARGET_NAME);
	struct thread *thread = current_thread();
	struct hsa_gpu_record *record;

	if (!thread)
		return false;
	record = new_record(thread, struct hsa_gpu_record, HSA_RECORD_GPU);
	record->agent = agent;
	record->index = index;
	if (target)
		bpf_probe_read_user_str(record->target, sizeof(record->target), (void *)target);
	if (override)
		bpf_probe_read_user_str(record->override, sizeof(record->override),
					(void *) override);
	bpf_probe_read_user(record->start, sizeof(record->start), (void *)agent);
	return try_send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
}

__noinline int send_gpus(__u64 list, __u32 count)
{
	__u64 override = find_override();

	for (__u32 i = 0; i < GPUS_MAX && i < count; i++)
		if (!send_gpu(peek(list + i * sizeof(list)), i, override))
			return false;
	return true;
}

/* @runtime is ROCr's Runtime object. Overwrites the scratch memory. */
__noinline int describe_gpus(__u64 runtime)
{
	int count = 0;
	__u64 at;

	if (!runtime || was_reported(runtime))
		return 0;
	for (int i = 0; i < RUNTIME_WORDS && !count; i++) {
		at = runtime + i * sizeof(at);
		count = count_gpus(at);
	}
	if (!count || send_gpus(peek(at), count))
		note_reported(runtime);
	return 0;
}
