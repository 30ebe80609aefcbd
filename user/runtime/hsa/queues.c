// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/hsa/queues.h"

#include <bpf/bpf.h>

#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

void queues_free(struct seen_queues *queues)
{
	vec_for_each(queue, &queues->all) {
		vec_for_each(seen, &queue->packets)
			buf_free(&seen->arguments);
		free(queue->packets.items);
	}
	free(queues->all.items);
	*queues = (struct seen_queues){};
}

void queues_take_record(struct seen_queues *queues, const struct hit *hit)
{
	const struct hsa_packet_record *record = (const void *)hit->record;
	struct seen_packet *seen;
	const void *arguments;
	size_t size;

	if (hit->record->kind == HSA_RECORD_QUEUE) {
		if (queues->time != hit->record->time)
			queues_free(queues);
		queues->time = hit->record->time;
		vec_add(&queues->all)->facts = *(const struct hsa_queue_record *)hit->record;
	} else if (queues->time == hit->record->time) {
		seen = vec_add(&queues->all.items[queues->all.count - 1].packets);
		seen->index = record->index;
		seen->packet = record->packet;
		arguments = hit_blob(hit, BLOB_DATA, &size);
		buf_put(&seen->arguments, arguments, size);
	}
}

static uint64_t word_at(int memory, uint64_t address)
{
	uint64_t word;

	return read_at(memory, address, &word, sizeof(word)) ? word : 0;
}

/* Returns false unless there is one. */
static bool read_queue(int memory, uint64_t address, struct aql_queue *queue)
{
	return read_at(memory, address, queue, sizeof(*queue)) &&
	       queue->read_index_offset == offsetof(struct aql_queue, read_index) &&
	       word_at(memory, queue->doorbell + SIGNAL_QUEUE) == address;
}

/* Chooses as bpf/hsa_queue.h does. Returns false if the packets cannot be read. */
static bool read_packets(int memory, const struct aql_queue *queue, struct seen_queue *seen)
{
	uint64_t end = MIN(queue->write_index, queue->read_index + PACKETS_AHEAD);
	uint64_t index = queue->read_index - MIN(queue->read_index, PACKETS_BEHIND);

	for (int kernels = 0; index < end && kernels < KERNELS_PER_QUEUE; index++) {
		uint64_t place = index & (queue->capacity - 1);
		struct seen_packet found = { .index = index };
		bool is_behind = index < queue->read_index;
		ssize_t size;

		if (!read_at(memory, queue->packets + place * sizeof(found.packet), &found.packet,
			     sizeof(found.packet)))
			return false;
		if (found.packet.type != PACKET_DISPATCH &&
		    !(is_behind && found.packet.type == PACKET_INVALID))
			continue;
		size = pread(memory, buf_room(&found.arguments, KERNEL_ARGUMENTS_SIZE),
			     KERNEL_ARGUMENTS_SIZE, (off_t)found.packet.arguments);
		found.arguments.size = MAX(size, 0);
		*vec_add(&seen->packets) = found;
		kernels += !is_behind;
	}
	return true;
}

static bool look_up(pid_t pid, uint32_t slot, struct hsa_queue_slot *known)
{
	struct hsa_queue_key key = { pid, slot };

	return !bpf_map_lookup_elem(kernel_map("hsa_queues"), &key, known);
}

void queues_read(struct seen_queues *queues, pid_t pid)
{
	__auto_close int memory = hsa_open_memory(pid);
	struct hsa_queue_slot known;
	struct aql_queue queue;

	queues_free(queues);
	queues_find(pid, memory);
	for (uint32_t slot = 0; look_up(pid, slot, &known); slot++) {
		struct seen_queue *seen;

		if (memory >= 0 && !read_queue(memory, known.address, &queue))
			continue;
		seen = vec_add(&queues->all);
		seen->facts.address = known.address;
		if (memory < 0)
			continue;
		seen->facts.read_index = queue.read_index;
		seen->facts.write_index = queue.write_index;
		read_at(memory, word_at(memory, queue.doorbell + SIGNAL_OWNER), seen->facts.owner,
			sizeof(seen->facts.owner));
		seen->facts.is_readable = read_packets(memory, &queue, seen);
	}
}

struct queue_search {
	pid_t pid;
	int memory;
	uint8_t runtime;
};

/* Reading another device's registers could harm it, and reading a file could hang. */
static bool is_safe_to_read(const char *path)
{
	return !strcmp(path, "//anon") || starts_with(path, "[anon") ||
	       starts_with(path, "/dev/dri/") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/memfd:");
}

/* In ROCr 5.2 to 7.2, each queue has a mapping of one page to itself. */
static void try_mapping(const struct mapping_notice *mapping, void *context)
{
	const struct queue_search *search = context;
	struct hsa_queue_slot new = { mapping->start, .runtime = search->runtime }, old;
	struct hsa_queue_key key = { search->pid, 0 };
	struct aql_queue queue;

	if (mapping->end - mapping->start != (uint64_t)getpagesize() ||
	    !is_safe_to_read(mapping->path) || !read_queue(search->memory, new.address, &queue))
		return;
	for (; key.slot < QUEUES_MAX; key.slot++)
		if (!bpf_map_update_elem(kernel_map("hsa_queues"), &key, &new, BPF_NOEXIST) ||
		    (look_up(search->pid, key.slot, &old) && old.address == new.address))
			return;
	loss_admit("process", search->pid,
		   "process %d has more than %d GPU queues; the kernels of the rest are not seen",
		   search->pid, QUEUES_MAX);
}

void queues_find(pid_t pid, int memory)
{
	struct queue_search search = { pid, memory, 0 };

	while (runtimes[search.runtime] != &hsa_runtime)
		search.runtime++;
	procfs_each_mapping(pid, try_mapping, &search);
}

void queues_forget(pid_t pid)
{
	struct hsa_queue_key key = { pid, 0 };

	while (!bpf_map_delete_elem(kernel_map("hsa_queues"), &key))
		key.slot++;
}
