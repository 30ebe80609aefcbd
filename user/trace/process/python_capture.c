// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/python_capture.h"

#include <bpf/bpf.h>

#include "python_walk.h"
#include "trace/kernel/kernel.h"

struct remote_walk {
	struct python_walk walk;
	memory_reader *read;
	void *context;
};

PYTHON_STEP void python_read(const struct python_walk *walk, void *to, __u32 size, __u64 address)
{
	const struct remote_walk *remote = container_of(walk, struct remote_walk, walk);

	if (!remote->read(remote->context, address, to, size))
		memset(to, 0, size);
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
