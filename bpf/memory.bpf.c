// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Sends stretches of a target's memory, piece by piece. */
#include "loop.h"
#include "memory.h"

#define PIECE_SMALL 512
#define PIECE_LARGE (8 * PAGE_SIZE)

enum piece_result {
	PIECE_SENT,
	PIECE_UNREADABLE,
	PIECE_NO_ROOM
};
enum piece_source {
	FROM_MEMORY,
	FROM_STRING,
	FROM_SCRATCH
};

__noinline int touch_memory(__u64 address, __u64 size)
{
	for (__u64 page = 0; page < PIECE_LARGE && page < size + address % PAGE_SIZE;
	     page += PAGE_SIZE)
		if (!touch_page((address & -PAGE_SIZE) + page))
			return page > 0;
	return true;
}

static __always_inline int send_piece(struct thread *thread, __u64 size, const __u64 capacity,
				      enum piece_source source)
{
	void *from = (void *)(thread->cursor.base + thread->cursor.at);
	__u64 used = ring_used();
	struct blob_record *blob;
	long result;

	if (!fits_share(used + capacity, thread->share))
		return PIECE_NO_ROOM;
	blob = bpf_ringbuf_reserve(&ring, sizeof(*blob) + capacity, 0);
	if (!blob)
		return PIECE_NO_ROOM;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	if (source == FROM_STRING)
		result = bpf_probe_read_user_str(blob->data, size, from);
	else if (source == FROM_MEMORY)
		result = bpf_probe_read_user(blob->data, size, from);
	else
		result = bpf_probe_read_kernel(blob->data, size, thread->scratch);
	if (result < 0) {
		bpf_ringbuf_discard(blob, BPF_RB_NO_WAKEUP);
		return PIECE_UNREADABLE;
	}
	blob->head = thread->head;
	blob->head.kind = RECORD_BLOB;
	blob->slot = thread->cursor.slot;
	blob->size = source == FROM_STRING ? (__u64)result : size;
	blob->offset = thread->cursor.at;
	bpf_ringbuf_submit(blob, wakeup_flag(used, sizeof(*blob) + capacity, CAN_WAIT));
	return PIECE_SENT;
}

/* Returns non-zero when there is no more to send. */
static __always_inline int send_next(const bool resident_only)
{
	struct thread *thread = current_thread();
	struct cursor *cursor;
	__u64 address, size;
	int result;

	if (!thread || thread->cursor.at >= thread->cursor.end)
		return 1;
	cursor = &thread->cursor;
	address = cursor->base + cursor->at;
	size = (cursor->slot == BLOB_STREAM ? PIECE_LARGE : PAGE_SIZE) - address % PAGE_SIZE;
	if (size > cursor->end - cursor->at)
		size = cursor->end - cursor->at;
	if (!resident_only)
		touch_memory(address, size);
	if (size <= PIECE_SMALL)
		result = send_piece(thread, size, PIECE_SMALL, FROM_MEMORY);
	else if (size <= PAGE_SIZE || resident_only)
		result = send_piece(thread, size, PAGE_SIZE, FROM_MEMORY);
	else
		result = send_piece(thread, size, PIECE_LARGE, FROM_MEMORY);
	if (result == PIECE_NO_ROOM)
		return 1;
	cursor->at += size;
	return result == PIECE_UNREADABLE && !resident_only;
}

__noinline int send_next_piece(void)
{
	return send_next(false);
}

DEFINE_LONG_LOOP(send_pieces, send_next_piece)

/*
 * The verifier refuses a tracepoint that could reach a sleeping helper, so this has its own loop.
 */
__noinline int send_next_resident_piece(void)
{
	return send_next(true);
}

DEFINE_LOOP(send_resident_pieces, send_next_resident_piece, BLOB_SIZE_MAX / PAGE_SIZE + 1)

static __always_inline bool start_blob(__u32 slot, __u64 base, __u64 offset, __u64 size)
{
	struct thread *thread = current_thread();

	if (thread)
		thread->cursor = (struct cursor){
			.base = base, .at = offset, .end = offset + size, .slot = slot
		};
	return thread;
}

__noinline int send_memory(__u32 slot, __u64 base, __u64 offset, __u64 size)
{
	return start_blob(slot, base, offset, size) && send_pieces();
}

__noinline int send_resident_memory(__u32 slot, __u64 base, __u64 offset, __u64 size)
{
	return start_blob(slot, base, offset, size) && send_resident_pieces();
}

__noinline int send_text(__u64 address)
{
	struct thread *thread = current_thread();

	if (!thread || !address)
		return 0;
	thread->cursor = (struct cursor){ .base = address, .slot = BLOB_TEXT };
	touch_memory(address, 1);
	if (send_piece(thread, PAGE_SIZE, PAGE_SIZE, FROM_STRING) == PIECE_UNREADABLE &&
	    touch_memory(address, PAGE_SIZE))
		send_piece(thread, PAGE_SIZE, PAGE_SIZE, FROM_STRING);
	return 0;
}

__noinline int send_scratch(__u32 slot, __u64 offset, __u32 size)
{
	struct thread *thread = current_thread();

	if (!thread)
		return 0;
	thread->cursor = (struct cursor){ .at = offset, .slot = slot };
	return send_piece(thread, size, PIECE_SMALL, FROM_SCRATCH);
}
