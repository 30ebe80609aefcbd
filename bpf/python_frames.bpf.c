// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Sends the current thread's Python frames, with all that it takes to name them later. */
#include "loop.h"
#include "python.h"

#define PACKET_SIZE 432
/* The verifier must see that a part fits behind even a full packet. */
#define PACKED_PART_MAX (SCRATCH_SIZE - PACKET_SIZE)

/* In the scratch memory. Most frames fit one packet, and so take one place in the ring. */
struct python_sender {
	union {
		struct python_frame frame;
		__u8 packet[PACKET_SIZE];
	};
	struct python_walk walk;
	__u32 sent, next_part, length;
	bool follows_gap;
};

_Static_assert(sizeof(struct python_sender) <= SCRATCH_SIZE, "it must fit");

__noinline int seek_next_python_thread(void)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);

	return !thread || !layout ||
	       python_seek(layout, &((struct python_sender *)thread->scratch)->walk);
}

DEFINE_LOOP(seek_python_threads, seek_next_python_thread, PYTHON_SEEK_ROOT)
DEFINE_LOOP(seek_python_thread, seek_python_threads, PYTHON_SEEK_ROOT)

/* A page that is left out would read as zeros, and zeros in a line table as a wrong line. */
__noinline int is_resident(__u64 address, __u64 size)
{
	__u64 last = address + size - 1;
	__u8 byte;

	for (int i = 0; i <= PYTHON_LINES_MAX / (int)PAGE_SIZE && size; i++) {
		if (bpf_probe_read_user(&byte, 1, (void *)address))
			return false;
		if (address / PAGE_SIZE == last / PAGE_SIZE)
			break;
		address += PAGE_SIZE;
	}
	return true;
}

static __always_inline bool pack(struct thread *thread, __u64 used, __u64 address, __u64 size)
{
	return used + size <= PACKET_SIZE && in_bounds(used, PACKET_SIZE) &&
	       in_bounds(size, PACKED_PART_MAX) &&
	       !bpf_probe_read_user((__u8 *)thread->scratch + used, size, (void *)address);
}

/* Sends the frame and the parts that fit with it. Returns false if the ring had no room. */
__noinline int send_python_packet(void)
{
	struct thread *thread = current_thread();
	__u32 used = sizeof(struct python_frame);
	struct python_sender *sender;
	int part;

	if (!thread)
		return false;
	sender = (void *)thread->scratch;
	for (part = 0; part < PYTHON_PARTS &&
		       pack(thread, used, sender->walk.parts[part], sender->frame.sizes[part]);
	     part++)
		used += sender->frame.sizes[part];
	for (sender->next_part = part; part < PYTHON_PARTS; part++)
		if (!is_resident(sender->walk.parts[part], sender->frame.sizes[part]))
			sender->frame.sizes[part] = sender->frame.has_all_lines = 0;
	sender->sent += used;
	return !send_scratch(BLOB_PYTHON, sender->sent - used, used);
}

__noinline int take_next_python_frame(void)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	struct python_sender *sender;

	if (!thread || !layout)
		return false;
	sender = (void *)thread->scratch;
	sender->frame = (struct python_frame){ .follows_gap = sender->follows_gap };
	return python_next(layout, &sender->walk, &sender->frame);
}

/*
 * Takes the next frame, or else the next of its parts that did not fit the packet, for the cursor.
 */
__noinline int take_python_step(void)
{
	struct thread *thread = current_thread();
	struct python_sender *sender;
	__u64 part;

	if (!thread)
		return false;
	sender = (void *)thread->scratch;
	/* A gap would read as zeros. */
	if (sender->sent >= BLOB_SIZE_MAX || thread->cursor.at < thread->cursor.end)
		return false;
	part = sender->next_part++;
	if (!in_bounds(part, PYTHON_PARTS))
		return sender->length++ < PYTHON_DEPTH_MAX && take_next_python_frame() &&
		       send_python_packet();
	thread->cursor = (struct cursor){ .base = sender->walk.parts[part] - sender->sent,
					  .at = sender->sent,
					  .end = sender->sent + sender->frame.sizes[part],
					  .slot = BLOB_PYTHON };
	sender->sent = thread->cursor.end;
	return true;
}

/* Both calls are made from here, as the verifier allows only eight inside each other. */
static __always_inline void send_chain(struct thread *thread)
{
	struct python_sender *sender = (void *)thread->scratch;

	sender->sent = sender->length = thread->cursor.end = 0;
	sender->next_part = PYTHON_PARTS;
	for (int i = 0; i < PYTHON_DEPTH_MAX * (1 + PYTHON_PARTS) && take_python_step(); i++)
		send_resident_pieces();
}

__noinline int send_python_frames(void)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = find_layout(thread);
	struct python_sender *sender;

	if (!thread || !layout)
		return 0;
	sender = (void *)thread->scratch;
	python_begin(layout, &sender->walk, thread_pointer_of(current_task()));
	sender->follows_gap = false;
	seek_python_thread();
	send_chain(thread);
	return 0;
}

/* Runs ahead of the walk, and drags it along once they are as far apart as it will go. */
__noinline int pass_traceback_entry(void)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	struct python_sender *sender;

	if (!thread || !layout || !thread->cursor.at)
		return 1;
	sender = (void *)thread->scratch;
	thread->cursor.at = peek(thread->cursor.at + layout->header);
	if (++sender->length > PYTHON_DEPTH_MAX) {
		sender->walk.next = peek(sender->walk.next + layout->header);
		sender->follows_gap = true;
	}
	return 0;
}

DEFINE_LONG_LOOP(skip_outer_entries, pass_traceback_entry)

__noinline int send_python_traceback(__u64 traceback)
{
	struct thread *thread = current_thread();
	const struct python_layout *layout = layout_of(thread);
	struct python_sender *sender;

	if (!thread || !layout)
		return 0;
	sender = (void *)thread->scratch;
	python_begin(layout, &sender->walk, 0);
	sender->walk.is_traceback = true;
	sender->walk.next = thread->cursor.at = traceback;
	sender->length = sender->follows_gap = 0;
	skip_outer_entries();
	send_chain(thread);
	return 0;
}
