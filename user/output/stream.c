// SPDX-License-Identifier: BSD-2-Clause
#include "output/stream.h"

#include "base/async_writer.h"
#include "event/json.h"
#include "event/meaning.h"

#define BACKLOG (32 * MIB)
#define BATCH_SIZE (64 * KIB)

struct stream {
	struct output output;
	struct async_writer *writer;
	struct buf batch;
	uint64_t batch_events, dropped;
	bool is_closed, has_warned;
};

static void flush(struct output *output)
{
	struct stream *stream = container_of(output, struct stream, output);
	int err = stream->batch.size ?
			  async_writer_put(stream->writer, stream->batch.data, stream->batch.size) :
			  0;

	if (err == -ENOBUFS)
		stream->dropped += stream->batch_events;
	if (err == -ENOBUFS && !stream->has_warned)
		log_warning(
			"the reader of --json is too slow and misses events; the recording has them all");
	else if (err && err != -ENOBUFS)
		log_warning("cannot write to standard output: %s; the recording goes on",
			    strerror(-err));
	stream->has_warned |= err != 0;
	stream->is_closed |= err && err != -ENOBUFS;
	stream->batch.size = stream->batch_events = 0;
}

static void write_event(struct output *output, const struct event *event)
{
	struct stream *stream = container_of(output, struct stream, output);

	if (stream->is_closed)
		return;
	if (stream->dropped) {
		json_put_loss(&stream->batch, event, "stdout", stream->dropped);
		stream->batch_events += stream->dropped;
		stream->dropped = 0;
	}
	json_put_event(&stream->batch, event);
	stream->batch_events +=
		event_is(event, "lost") ? event_amount(event, "count") : event_weight(event);
	/* The last lines always find room. */
	if (event_is(event, "end"))
		async_writer_lift_limit(stream->writer);
	if (stream->batch.size >= BATCH_SIZE)
		flush(output);
}

static int close_stream(struct output *output)
{
	struct stream *stream = container_of(output, struct stream, output);

	flush(output);
	if (!async_writer_close(stream->writer))
		log_warning(
			"the reader of --json has stopped reading; the recording has all events");
	buf_free(&stream->batch);
	free(stream);
	return 0;
}

struct output *stream_open(void)
{
	struct async_writer *writer = async_writer_open(STDOUT_FILENO, BACKLOG);
	struct stream *stream;

	if (!writer)
		return NULL;
	stream = xzalloc(sizeof(*stream));
	stream->output =
		(struct output){ .write = write_event, .flush = flush, .close = close_stream };
	stream->writer = writer;
	return &stream->output;
}
