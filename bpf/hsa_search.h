/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Finds members of ROCr's and HIP's C++ objects. Their layouts change with each version, so each
 * word is tried as a pointer, and what it points to is known by its contents.
 */
#pragma once

#include "hsa_state.h"

#define TEXT_GFX 0x786667 /* "gfx" */
#define TEXT_BUNDLE 0x5f474e414c435f5fULL /* "__CLANG_" */
#define TEXT_BUNDLE_REST 0x5f44414f4c46464fULL /* "OFFLOAD_" */
#define TEXT_COMPRESSED_BUNDLE 0x424f4343 /* "CCOB" */
#define SEARCH_WORDS_MAX 256
/* In ROCr 5.2 to 7.2, an agent points to its Isa, whose third word points to its name. */
#define MEMBERS_SEARCHED 3

enum wanted {
	WANT_QUEUE,
	WANT_MEMORY_EVENT,
	WANT_HARDWARE_EVENT,
	/* These two may also be a member of the object that a word points to. */
	WANT_BUNDLE,
	WANT_TARGET_NAME,
};

#define peek_member(address, type, member) peek((address) + __builtin_offsetof(type, member))

static __always_inline bool is_bundle(__u64 address)
{
	/* The magic strings are also literals in HIP, but there no small number follows them. */
	__u64 start = peek(address), entries = peek(address + 24);
	__u16 version = start >> 32;

	if ((__u32)start == TEXT_COMPRESSED_BUNDLE)
		return version && version < 16;
	return start == TEXT_BUNDLE && peek(address + 8) == TEXT_BUNDLE_REST && entries &&
	       entries < 4096;
}

/* Its doorbell points back to it. */
static __always_inline bool is_queue(__u64 address)
{
	return (__u32)peek_member(address, struct aql_queue, read_index_offset) ==
		       __builtin_offsetof(struct aql_queue, read_index) &&
	       peek(peek_member(address, struct aql_queue, doorbell) + SIGNAL_QUEUE) == address;
}

static __always_inline bool is_driver_event(__u64 address, __u32 type)
{
	struct driver_event event;

	return !bpf_probe_read_user(&event, sizeof(event), (void *)address) && event.type == type &&
	       event.id == event.id_again;
}

__noinline int is_wanted(__u64 address, __u32 wanted)
{
	if (!may_be_pointer(address))
		return false;
	if (wanted == WANT_QUEUE)
		return is_queue(address);
	if (wanted == WANT_BUNDLE)
		return is_bundle(address);
	if (wanted == WANT_TARGET_NAME)
		return (peek(address) & 0xffffff) == TEXT_GFX;
	return is_driver_event(address, wanted == WANT_MEMORY_EVENT ? DRIVER_EVENT_MEMORY :
								      DRIVER_EVENT_HARDWARE);
}

__noinline __u64 try_word(__u64 at, __u32 wanted)
{
	__u64 object = peek(at), member;

	if (wanted != WANT_TARGET_NAME && is_wanted(object, wanted))
		return object;
	for (int i = 0; i < MEMBERS_SEARCHED && wanted >= WANT_BUNDLE && may_be_pointer(object);
	     i++) {
		member = peek(object + i * sizeof(member));
		if (is_wanted(member, wanted))
			return member;
	}
	return 0;
}

/* Returns the first that one of the @words at @from leads to, or 0. */
__noinline __u64 search(__u64 from, __u32 words, __u32 wanted)
{
	__u64 found = 0;

	for (__u32 i = 0; i < SEARCH_WORDS_MAX && i < words && !found; i++)
		found = try_word(from + i * sizeof(found), wanted);
	return found;
}
