/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes lines to a pipe or terminal from a thread of its own, so that no reader can hold us up. */
#pragma once

#include "base/base.h"

struct async_writer;

/* Up to @backlog bytes wait for the reader. Logs the cause of a failure and returns NULL. */
struct async_writer *async_writer_open(int fd, size_t backlog);
/* For any thread. Returns -ENOBUFS if the backlog is full, or the error that has ended writing. */
int async_writer_put(struct async_writer *writer, const char *lines, size_t size);
void async_writer_lift_limit(struct async_writer *writer);
/* Waits as long as the reader keeps reading. Returns false if it has had to give up. */
bool async_writer_close(struct async_writer *writer);
