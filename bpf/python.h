/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* CPython, as the stacks and the probe on exceptions see it. */
#pragma once

#include "memory.h"
#include "process.h"

#include "python_walk.h"
#include "thread_pointer.h"

/* By visible process id. The watcher enters those that map both a runtime and an interpreter. */
HASH_MAP(__u32, struct python_layout, 8192) interpreters __weak SEC(".maps");

/* python_frames.bpf.c. Both send BLOB_PYTHON, overwrite the scratch memory, and never sleep. */
int send_python_frames(void);
int send_python_traceback(__u64 traceback);

PYTHON_STEP void python_read(const struct python_walk *walk __unused, void *to, __u32 size,
			     __u64 address)
{
	bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline const struct python_layout *layout_of(struct thread *thread)
{
	return thread ? bpf_map_lookup_elem(&interpreters, &thread->interpreter_key) : NULL;
}

/* Comes before layout_of(). A child that a rank has forked may fail before the watcher sees it. */
static __always_inline const struct python_layout *find_layout(struct thread *thread)
{
	if (!thread)
		return NULL;
	thread->interpreter_key = thread->head.pid;
	if (!layout_of(thread))
		thread->interpreter_key = visible_id(parent_of(current_task()));
	return layout_of(thread);
}
