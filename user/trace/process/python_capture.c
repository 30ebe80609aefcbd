// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/python_capture.h"

#include <bpf/bpf.h>

#include "python_walk.h"
#include "trace/kernel/kernel.h"

/* A frame's fields lie together, so most words come from a line that has been read. */
#define LINE_SIZE 256
#define LINES 16

struct remote_walk {
	struct python_walk walk;
	memory_reader *read;
	void *context;
	struct {
		uint64_t address;
		uint8_t bytes[LINE_SIZE];
	} lines[LINES];
};

PYTHON_STEP __u64 python_peek(const struct python_walk *walk, __u64 address)
{
	struct remote_walk *remote = container_of(walk, struct remote_walk, walk);
	typeof(remote->lines[0]) *line = &remote->lines[address / LINE_SIZE % LINES];
	uint64_t start = address - address % LINE_SIZE;
	__u64 word;

	if (address % LINE_SIZE > LINE_SIZE - sizeof(word))
		return remote->read(remote->context, address, &word, sizeof(word)) ? word : 0;
	if (line->address != start &&
	    !remote->read(remote->context, start, line->bytes, sizeof(line->bytes)))
		memset(line->bytes, 0, sizeof(line->bytes));
	line->address = start;
	memcpy(&word, line->bytes + address % LINE_SIZE, sizeof(word));
	return word;
}

static bool copy_frame(struct remote_walk *remote, const struct python_frame *frame,
		       struct buf *blob)
{
	size_t start = blob->size;

	buf_put(blob, frame, sizeof(*frame));
	for (int part = 0; part < PYTHON_PARTS; part++) {
		size_t size = frame->sizes[part];

		if (size && !remote->read(remote->context, remote->walk.parts[part],
					  buf_room(blob, size), size)) {
			blob->size = start;
			return false;
		}
		blob->size += size;
	}
	return blob->size < BLOB_SIZE_MAX;
}

void python_capture(pid_t pid, uint64_t thread_pointer, memory_reader *reader, void *context,
		    struct buf *blob)
{
	struct remote_walk remote = { .read = reader, .context = context };
	struct python_layout layout;

	if (bpf_map_lookup_elem(kernel_map("interpreters"), &pid, &layout))
		return;
	python_begin(&layout, &remote.walk, thread_pointer);
	for (int i = 0; i < PYTHON_SEEK_MAX && !python_seek(&layout, &remote.walk); i++)
		;
	for (int i = 0; i < PYTHON_DEPTH_MAX; i++) {
		struct python_frame frame = {};

		if (!python_next(&layout, &remote.walk, &frame) ||
		    !copy_frame(&remote, &frame, blob))
			break;
	}
}
