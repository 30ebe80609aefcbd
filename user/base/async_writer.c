// SPDX-License-Identifier: BSD-2-Clause
#include "base/async_writer.h"

#include <limits.h>
#include <poll.h>

#include "base/text.h"

#define PATIENCE_S 3

struct async_writer {
	int fd;
	_Atomic size_t backlog;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct buf waiting, writing;
	bool is_closing;
	_Atomic int err;
	_Atomic uint64_t writes;
};

/* Writes this small are atomic, so our lines and the command's own do not cut into each other. */
static size_t next_write_size(const char *lines, size_t size)
{
	const char *end = size > PIPE_BUF ? memrchr(lines, '\n', PIPE_BUF) : NULL;

	return end ? (size_t)(end + 1 - lines) : MIN(size, PIPE_BUF);
}

static void write_lines(struct async_writer *writer, const char *lines, size_t size)
{
	while (size && !writer->err) {
		ssize_t written = write(writer->fd, lines, next_write_size(lines, size));

		/* The command shares the descriptor, and may have made it non-blocking. */
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ writer->fd, POLLOUT, 0 }, 1, -1);
		else if (written < 0 && errno != EINTR)
			writer->err = -errno;
		if (written > 0) {
			lines += written;
			size -= written;
			writer->writes++;
		}
	}
}

static void *run(void *argument)
{
	struct async_writer *writer = argument;
	struct buf spare;

	do {
		pthread_mutex_lock(&writer->lock);
		while (!writer->waiting.size && !writer->is_closing)
			pthread_cond_wait(&writer->filled, &writer->lock);
		spare = writer->writing;
		spare.size = 0;
		writer->writing = writer->waiting;
		writer->waiting = spare;
		pthread_mutex_unlock(&writer->lock);
		write_lines(writer, writer->writing.data, writer->writing.size);
	} while (writer->writing.size);
	return NULL;
}

struct async_writer *async_writer_open(int fd, size_t backlog)
{
	struct async_writer *writer = xzalloc(sizeof(*writer));

	writer->fd = fd;
	writer->backlog = backlog;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->filled, NULL);
	if (!start_thread(&writer->thread, "writer", run, writer))
		return writer;
	free(writer);
	return NULL;
}

int async_writer_put(struct async_writer *writer, const char *lines, size_t size)
{
	int err = writer->err;

	pthread_mutex_lock(&writer->lock);
	if (!err && writer->waiting.size > writer->backlog)
		err = -ENOBUFS;
	if (!err)
		buf_put(&writer->waiting, lines, size);
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->filled);
	return err;
}

void async_writer_lift_limit(struct async_writer *writer)
{
	writer->backlog = SIZE_MAX;
}

bool async_writer_close(struct async_writer *writer)
{
	uint64_t writes;
	int err;

	pthread_mutex_lock(&writer->lock);
	writer->is_closing = true;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->filled);
	do {
		struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };

		writes = writer->writes;
		err = pthread_timedjoin_np(writer->thread, NULL, &deadline);
	} while (err && writer->writes != writes);
	/* The thread is stuck in write(), and ends with the process. */
	if (err)
		return false;
	buf_free(&writer->waiting);
	buf_free(&writer->writing);
	free(writer);
	return true;
}
