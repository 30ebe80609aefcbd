/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Takes a code object's bytes while they are certain to exist, and the evidence of a refusal. */
#pragma once

#include "hsa_copy.h"

/* How ROCr's CodeObjectReaderImpl starts, from 3.7 on. Its handle is its address. */
struct reader {
	__u64 address, size, uri;
};

/* Fields of an ELF64 header. */
#define ELF_SECTIONS_OFFSET 0x28
#define ELF_SECTIONS_COUNT 0x3c
#define ELF_SECTION_SIZE 64

#define TEXT_ELF 0x464c457f /* "\177ELF" */
#define TEXT_FILE 0x656c6966 /* "file" */
#define TEXT_GFX 0x786667 /* "gfx" */
#define TEXT_BUNDLE 0x5f474e414c435f5fULL /* "__CLANG_" */
#define TEXT_BUNDLE_REST 0x5f44414f4c46464fULL /* "OFFLOAD_" */
#define SEARCH_SIZE 2048
/* In ROCr 5.2 to 6.3, an agent points to its Isa, whose third word points to its name. */
#define MEMBERS_SEARCHED 3

enum wanted {
	WANT_TARGET_NAME,
	WANT_BUNDLE
};

static __always_inline bool is_bundle(__u64 address)
{
	/* The magic string is also a literal in HIP, but there no count of entries follows it. */
	__u64 entries = peek(address + 24);

	return peek(address) == TEXT_BUNDLE && peek(address + 8) == TEXT_BUNDLE_REST && entries &&
	       entries < 4096;
}

/* Tries the next word as a pointer to what is wanted, or to an object that points to it. */
__noinline int search_next_word(void)
{
	struct thread *thread = current_thread();
	struct cursor *cursor;
	__u64 object;

	if (!thread || thread->cursor.at >= thread->cursor.end)
		return 1;
	cursor = &thread->cursor;
	object = peek(cursor->at);
	cursor->at += sizeof(object);
	for (int member = -1; member < MEMBERS_SEARCHED && may_be_pointer(object); member++) {
		__u64 address = member < 0 ? object : peek(object + member * sizeof(object));

		if (cursor->flags == WANT_BUNDLE ?
			    is_bundle(address) :
			    member >= 0 && (peek(address) & 0xffffff) == TEXT_GFX) {
			cursor->found = address;
			return 1;
		}
	}
	return 0;
}

DEFINE_LOOP(search_words, search_next_word, SEARCH_SIZE / 8)

/* No exported structure holds these, but each is known by its text. Runs only after a refusal. */
static __always_inline __u64 search(struct thread *thread, __u64 from, enum wanted wanted)
{
	thread->cursor = (struct cursor){ .at = from, .end = from + SEARCH_SIZE, .flags = wanted };
	search_words();
	return thread->cursor.found;
}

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
	       fits_share(ring_used() + size, SHARE_BULK);
}

static __always_inline void send_object(struct thread *thread, __u64 address, __u64 size)
{
	thread->share = SHARE_BULK;
	send_memory(BLOB_STREAM, address, 0, size);
	thread->share = SHARE_EVIDENCE;
}

/* For a load by the runtime itself, or before there were probes. Its buffer may be gone. */
__noinline int report_unseen_load(__u64 node, __u64 executable)
{
	struct thread *thread = current_thread();
	struct hsa_load_record *record;
	struct before_node loaded;

	if (!thread || !read_memory(&loaded, sizeof(loaded), node - sizeof(loaded)) ||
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
	return reader->size > settings.ring_size / 16 && reader->size <= settings.max_object_size &&
	       (__u32)peek(reader->uri) != TEXT_FILE;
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
	bool is_copied =
		wants_copy(&reader) && end_copy(thread, began, reader.size, !failed && !fits);

	record->address = reader.address;
	record->size = reader.size;
	read_text(record->uri, sizeof(record->uri), reader.uri);
	send_memory(BLOB_DATA, reader.address, 0,
		    reader.size < HSA_HEADER_SIZE ? reader.size : HSA_HEADER_SIZE);
	if (failed)
		read_text(record->gpu_target, sizeof(record->gpu_target),
			  agent ? search(thread, agent, WANT_TARGET_NAME) : 0);
	else if (fits && !is_copied)
		send_object(thread, reader.address, reader.size);
	return fits ? CAN_WAIT : WAKE_NOW;
}
