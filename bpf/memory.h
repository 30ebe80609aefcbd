/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Reads a target's memory, and sends stretches of it as blobs. */
#pragma once

#include "compat.h"
#include "ring.h"

/* memory.bpf.c. These three may sleep, and so are for uprobes only. */

/* Brings in the pages of a short stretch. Returns whether the first is there now. */
int touch_memory(__u64 address, __u64 size);
/* Sends @size bytes from @base + @offset, within the thread's share of the ring. */
int send_memory(__u32 slot, __u64 base, __u64 offset, __u64 size);
/* Sends a string of up to a page as BLOB_TEXT. */
int send_text(__u64 address);

/* These never sleep. */

/* Like send_memory(), but leaves out the pages that are not in memory. */
int send_resident_memory(__u32 slot, __u64 base, __u64 offset, __u64 size);
/* The same for what the thread's cursor has been set to. */
int send_resident_pieces(void);
/* Sends the start of the thread's scratch memory. */
int send_scratch(__u32 slot, __u64 offset, __u32 size);

/* A read that fails takes a page fault, which costs far more than one that works. */
static __always_inline bool may_be_pointer(__u64 word)
{
	return word >= 16 * PAGE_SIZE && !(word >> 56);
}

/* Does not bring pages in, so it is safe on a word that may be no pointer. 0 on failure. */
static __always_inline __u64 peek(__u64 address)
{
	__u64 word = 0;

	if (address)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* For up to a page. Zeroes @to on failure. */
static __always_inline bool read_memory(void *to, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address) ||
	       (touch_memory(address, size) && !bpf_probe_read_user(to, size, (void *)address));
}

#define read_value(type, address)                            \
	({                                                   \
		type value_;                                 \
		read_memory(&value_, sizeof(type), address); \
		value_;                                      \
	})

static __always_inline bool read_text(char *to, __u32 size, __u64 address)
{
	if (!address)
		return false;
	return bpf_probe_read_user_str(to, size, (void *)address) > 0 ||
	       (touch_memory(address, size) &&
		bpf_probe_read_user_str(to, size, (void *)address) > 0);
}

/* Where a variable of the probed library is. An executable may have taken it over, via the GOT. */
static __always_inline __u64 data_address(struct thread *thread, struct site *site, __u64 data)
{
	__u64 address = thread->ip - site->address + (data & ~DATA_INDIRECT);

	if (!data)
		return 0;
	return data & DATA_INDIRECT ? read_value(__u64, address) : address;
}
