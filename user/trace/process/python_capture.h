/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies the Python frames of a thread that is not running, as a probe does of its own thread. */
#pragma once

#include "base/text.h"

/* Returns false unless it has read all @size bytes of the process's memory. */
typedef bool memory_reader(void *context, uint64_t address, void *to, size_t size);

/* Appends a BLOB_PYTHON to @blob, or nothing if the thread has no Python frames that we know of. */
void python_capture(pid_t pid, uint64_t thread_pointer, memory_reader *reader, void *context,
		    struct buf *blob);
