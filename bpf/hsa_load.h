/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Takes a code object's bytes while they are certain to exist, and the evidence of a refusal. */
#pragma once

#include "hsa_copy.h"
#include "hsa_search.h"

/* How ROCr's CodeObjectReaderImpl starts, from 3.7 on. Its handle is its address. */
struct reader {
	__u64 address, size, uri;
};

/* Fields of an ELF64 header, and of a program header. */
#define ELF_SEGMENTS_OFFSET 0x20
#define ELF_SECTIONS_OFFSET 0x28
#define ELF_SEGMENTS_COUNT 0x38
#define ELF_SECTIONS_COUNT 0x3c
#define ELF_SECTION_SIZE 64
#define ELF_SEGMENT_SIZE 56
#define SEGMENT_OFFSET 8
#define SEGMENT_FILE_SIZE 32
#define SEGMENT_IS_NOTE 4
#define SEGMENTS_SEARCHED 16

#define TEXT_ELF 0x464c457f /* "\177ELF" */
#define TEXT_FILE 0x656c6966 /* "file" */

/* Sending this much takes a probe some milliseconds, however large the ring is. */
#define SENT_OBJECT_MAX (8 << 20)

/* Linkers end a file with its section headers. */
static __always_inline __u64 elf_size(__u64 address)
{
	return read_value(__u64, address + ELF_SECTIONS_OFFSET) +
	       (__u64)read_value(__u16, address + ELF_SECTIONS_COUNT) * ELF_SECTION_SIZE;
}

/* Whether the probe can send an object of this size itself. */
static __always_inline bool fits_ring(__u64 size)
{
	return size <= settings.max_object_size && size <= settings.ring_size / 4 &&
	       size <= SENT_OBJECT_MAX && fits_share(ring_used() + size, SHARE_BULK);
}

static __always_inline void send_object(struct thread *thread, __u64 address, __u64 size)
{
	thread->share = SHARE_BULK;
	send_memory(BLOB_STREAM, address, 0, size);
	thread->share = SHARE_EVIDENCE;
}

/* Only for an object whose metadata goes on beyond the header that is sent. */
__noinline int send_metadata_end(__u64 object, __u64 size)
{
	__u64 segment = object + peek(object + ELF_SEGMENTS_OFFSET), end = 0;
	__u16 count = peek(object + ELF_SEGMENTS_COUNT);

	for (int i = 0; i < SEGMENTS_SEARCHED && i < count; i++, segment += ELF_SEGMENT_SIZE)
		if ((__u32)peek(segment) == SEGMENT_IS_NOTE)
			end = peek(segment + SEGMENT_OFFSET) + peek(segment + SEGMENT_FILE_SIZE);
	if (end <= HSA_HEADER_SIZE || end > size)
		return 0;
	return send_memory(BLOB_DATA, object + end - HSA_METADATA_END_SIZE - HSA_HEADER_SIZE,
			   HSA_HEADER_SIZE, HSA_METADATA_END_SIZE);
}

/* For a load by the runtime itself, or before there were probes. Its buffer may be gone. */
__noinline int report_unseen_load(__u64 node, __u64 executable)
{
	struct thread *thread = current_thread();
	struct hsa_load_record *record;
	struct before_node loaded;

	if (!thread || bpf_ktime_get_ns() - thread->head.time > PATIENCE_NS ||
	    !read_memory(&loaded, sizeof(loaded), node - sizeof(loaded)) ||
	    !fits_ring(loaded.elf_size) || read_value(__u32, loaded.elf_address) != TEXT_ELF ||
	    elf_size(loaded.elf_address) != loaded.elf_size)
		return 0;
	send_object(thread, loaded.elf_address, loaded.elf_size);
	record = new_record(thread, struct hsa_load_record, HSA_RECORD_UNSEEN_LOAD);
	record->call.args[0] = executable;
	record->address = loaded.elf_address;
	record->size = loaded.elf_size;
	return try_send(record, sizeof(*record), SHARE_EVIDENCE, CAN_WAIT);
}

static __always_inline struct reader read_reader(struct thread *thread, struct hsa_shape shape)
{
	__u64 object = argument(thread, shape.object);
	struct reader reader = { .address = object };

	if (shape.action == HSA_LOAD_READER)
		read_memory(&reader, sizeof(reader), object);
	else /* The handle is the ELF file itself. */
		reader.size = elf_size(object);
	return reader;
}

/* A file outlasts the call, so the collector only has to get hold of it before the process ends. */
static __always_inline bool wants_copy(const struct reader *reader)
{
	return (reader->size > settings.ring_size / 16 || reader->size > SENT_OBJECT_MAX) &&
	       reader->size <= settings.max_object_size && (__u32)peek(reader->uri) != TEXT_FILE;
}

static __always_inline void begin_load(struct thread *thread, struct hsa_shape shape)
{
	struct reader reader = read_reader(thread, shape);

	if (wants_copy(&reader))
		request_copy(thread, reader.address, reader.size);
}

/*
 * Completes the record of a load that has returned, and sends the bytes ahead of it.
 * Returns how urgent the record is.
 */
static __always_inline enum urgency end_load(struct thread *thread, struct hsa_shape shape,
					     struct hsa_load_record *record)
{
	__u64 began = thread->head.time - record->call.duration;
	__u64 agent = argument(thread, shape.agent);
	struct reader reader = read_reader(thread, shape);
	bool failed = record->call.status, fits = fits_ring(reader.size);
	bool is_copied = wants_copy(&reader) && end_copy(thread, began, !failed && !fits);

	record->address = reader.address;
	record->size = reader.size;
	read_text(record->uri, sizeof(record->uri), reader.uri);
	send_memory(BLOB_DATA, reader.address, 0,
		    reader.size < HSA_HEADER_SIZE ? reader.size : HSA_HEADER_SIZE);
	if (failed) {
		send_metadata_end(reader.address, reader.size);
		read_text(record->gpu_target, sizeof(record->gpu_target),
			  agent ? search(agent, SEARCH_WORDS_MAX, WANT_TARGET_NAME) : 0);
	} else if (fits && !is_copied) {
		send_object(thread, reader.address, reader.size);
	}
	return fits ? CAN_WAIT : WAKE_NOW;
}
