// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* NCCL and RCCL: each warning, just after its text has been written for ncclGetLastError(). */
#include "storm.h"

#include "nccl_records.h"

#define WORDS_HASHED 32

/* Warnings are alike only if their texts are. Overwrites the scratch memory. */
static __always_inline __u32 hash_text(struct thread *thread, __u64 text)
{
	__u64 hash = 0;

	__builtin_memset(thread->scratch, 0, WORDS_HASHED * sizeof(hash));
	bpf_probe_read_user_str(thread->scratch, WORDS_HASHED * sizeof(hash), (void *)text);
	for (int i = 0; i < WORDS_HASHED; i++)
		hash = (hash ^ hash >> 32 ^ thread->scratch[i]) * 0x9e3779b97f4a7c15ULL;
	return hash >> 32;
}

PROBE(nccl_entry)
{
	struct site *site = current_site(regs);
	struct thread *thread = begin_entry(regs, site);
	struct storm_key key = {};
	struct nccl_record *record;

	if (!thread)
		return 0;
	key.function = data_address(thread, site, site->params[0]);
	key.code = hash_text(thread, key.function);
	if (!storm_admits(thread, &key))
		return 0;
	if (stack_wanted(true))
		send_stack(thread, regs, 0);
	send_text(data_address(thread, site, site->params[0]));
	record = new_record(thread, struct nccl_record, RECORD_RUNTIME);
	record->key = key;
	send_sample(record, sizeof(*record), &key);
	return 0;
}
