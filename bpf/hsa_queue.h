/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Keeps track of each process's queues, and sends the kernels that wait in them. It never sleeps.
 */
#pragma once

#include "hsa_search.h"

/* The collector adds the queues that were made before there were probes, and removes all. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct hsa_queue_key);
	__type(value, struct hsa_queue_slot);
} hsa_queues SEC(".maps");

static __always_inline struct hsa_queue_slot *queue_slot(struct thread *thread, __u32 slot)
{
	struct hsa_queue_key key = { thread->head.pid, slot };

	return bpf_map_lookup_elem(&hsa_queues, &key);
}

/* Takes the slot unless another living queue has it. That spares a probe on hsa_queue_destroy(). */
__noinline int try_slot(__u32 slot, __u64 address)
{
	struct thread *thread = current_thread();
	struct hsa_queue_slot *old, new = {};
	struct hsa_queue_key key;

	if (!thread)
		return true;
	old = queue_slot(thread, slot);
	if (old && old->address != address && is_wanted(old->address, WANT_QUEUE))
		return false;
	key = (struct hsa_queue_key){ thread->head.pid, slot };
	new.address = address;
	new.runtime = thread->head.runtime;
	return !bpf_map_update_elem(&hsa_queues, &key, &new, old ? BPF_ANY : BPF_NOEXIST);
}

__noinline int note_queue(__u64 address)
{
	for (__u32 slot = 0; slot < QUEUES_MAX; slot++)
		if (try_slot(slot, address))
			return 0;
	count_loss(LOSS_STATE);
	return 0;
}

/* Returns whether it was a kernel that has yet to end. With @is_behind, it has been passed. */
__noinline int send_packet(__u64 queue, __u64 index, int is_behind)
{
	__u32 capacity = peek_member(queue, struct aql_queue, capacity);
	__u64 address = peek_member(queue, struct aql_queue, packets) +
			(index & (capacity - 1)) * sizeof(struct aql_packet);
	struct thread *thread = current_thread();
	struct hsa_packet_record *record;
	struct aql_packet packet;
	__u8 byte;

	if (!thread || bpf_probe_read_user(&packet, sizeof(packet), (void *)address) ||
	    (packet.type != PACKET_DISPATCH && !(is_behind && packet.type == PACKET_INVALID)))
		return false;
	if (packet.arguments && !bpf_probe_read_user(&byte, 1, (void *)packet.arguments))
		send_resident_memory(BLOB_DATA, packet.arguments, 0, KERNEL_ARGUMENTS_SIZE);
	record = new_record(thread, struct hsa_packet_record, HSA_RECORD_PACKET);
	record->index = index;
	record->packet = packet;
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
	return !is_behind;
}

/* Returns false once the slots are used up. */
__noinline int send_queue(__u32 slot)
{
	struct thread *thread = current_thread();
	struct hsa_queue_slot *known = thread ? queue_slot(thread, slot) : NULL;
	struct hsa_queue_record *record;
	__u64 queue, read, write, word;
	int kernels = 0;

	if (!known)
		return false;
	queue = known->address;
	if (!is_wanted(queue, WANT_QUEUE))
		return true;
	record = new_record(thread, struct hsa_queue_record, HSA_RECORD_QUEUE);
	record->address = queue;
	record->read_index = read = peek_member(queue, struct aql_queue, read_index);
	record->write_index = write = peek_member(queue, struct aql_queue, write_index);
	record->is_readable = !bpf_probe_read_user(
		&word, sizeof(word), (void *)peek_member(queue, struct aql_queue, packets));
	word = peek(peek_member(queue, struct aql_queue, doorbell) + SIGNAL_OWNER);
	bpf_probe_read_user(record->owner, sizeof(record->owner), (void *)word);
	if (!send(record, sizeof(*record), SHARE_ALL, CAN_WAIT))
		return false;
	for (__u64 back = PACKETS_BEHIND; back; back--)
		if (back <= read)
			send_packet(queue, read - back, true);
	for (int i = 0; i < PACKETS_AHEAD && read + i < write && kernels < KERNELS_PER_QUEUE; i++)
		kernels += send_packet(queue, read + i, false);
	return true;
}

/* Overwrites the scratch memory. */
__noinline int send_queues(void)
{
	for (__u32 slot = 0; slot < QUEUES_MAX && send_queue(slot); slot++)
		;
	return 0;
}
