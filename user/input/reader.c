// SPDX-License-Identifier: BSD-2-Clause
#include "input/reader.h"

#include <inttypes.h>

#include "event/loss.h"
#include "input/pipeline.h"

#define MAX_WARNINGS 20
#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)

struct pass {
	struct pipeline *pipeline;
	const struct batch *batch;
	size_t next_line; /* in the batch; its trouble counts as one more */
	char *part_name;
	uint64_t lines_before, bad_in_part, events_in_part;
	uint64_t bad_lines, events, bytes;
	struct event *loss;
	char *host; /* of the part's first event */
	uint64_t mono_ns, real_ns; /* of the latest */
};

struct reader {
	struct recordings recordings;
	struct archive_cursors file_cursors;
	struct pass pass;
	int passes_left, err;
	uint64_t next_progress_ns;
	bool progress_shown;
};

static void clear_progress(struct reader *reader)
{
	if (reader->progress_shown)
		fputs("\r\033[K", stderr);
	reader->progress_shown = false;
}

static void show_progress(struct reader *reader)
{
	const struct recordings *recordings = &reader->recordings;

	if (now_ns() < reader->next_progress_ns)
		return;
	fprintf(stderr, "\r\033[KReading: %" PRIu64 " events", reader->pass.events);
	if (reader->pass.bytes < recordings->bytes && !recordings->has_compressed)
		fprintf(stderr, ", %" PRIu64 "%%", reader->pass.bytes * 100 / recordings->bytes);
	reader->progress_shown = true;
	reader->next_progress_ns = now_ns() + PROGRESS_INTERVAL_NS;
}

static bool may_warn(struct reader *reader)
{
	clear_progress(reader);
	return reader->passes_left == 1;
}

struct reader *reader_open(char *const *paths, size_t count, int passes)
{
	struct reader *reader = xzalloc(sizeof(*reader));

	reader->passes_left = passes;
	reader->recordings.keeps_pipes = passes > 1;
	reader->next_progress_ns =
		isatty(STDERR_FILENO) ? now_ns() + PROGRESS_INTERVAL_NS : UINT64_MAX;
	if (!recordings_find(&reader->recordings, paths, count))
		return reader;
	reader_close(reader);
	return NULL;
}

static void end_part(struct reader *reader)
{
	struct pass *pass = &reader->pass;

	if (pass->bad_in_part > MAX_WARNINGS && may_warn(reader))
		log_warning("%s: %" PRIu64 " more lines were skipped", pass->part_name,
			    pass->bad_in_part - MAX_WARNINGS);
	pass->lines_before = pass->bad_in_part = pass->events_in_part = 0;
}

static bool next_batch(struct reader *reader)
{
	struct pass *pass = &reader->pass;

	pass->lines_before += pass->batch ? pass->batch->line_count : 0;
	pass->batch = pipeline_next(pass->pipeline);
	pass->next_line = 0;
	if (!pass->batch || pass->batch->part_name)
		end_part(reader);
	if (!pass->batch)
		return false;
	if (pass->batch->part_name) {
		free(pass->part_name);
		pass->part_name = xstring(pass->batch->part_name);
	}
	pass->bytes += pass->batch->text.size;
	show_progress(reader);
	return true;
}

static void skip_line(struct reader *reader, uint64_t number, const char *problem)
{
	struct pass *pass = &reader->pass;
	bool is_cut_off = pass->batch->is_unterminated && pass->events_in_part;

	pass->bad_lines++;
	if (is_cut_off && may_warn(reader))
		log_warning("%s:%" PRIu64 ": the last line is cut off, and was skipped",
			    pass->part_name, number);
	if (!is_cut_off && ++pass->bad_in_part <= MAX_WARNINGS && may_warn(reader))
		log_warning("%s:%" PRIu64 ": line skipped: %s", pass->part_name, number, problem);
}

static const struct event *take_line(struct reader *reader, const struct batch_line *line)
{
	struct pass *pass = &reader->pass;
	const struct event *event = line->event;
	uint64_t number = pass->lines_before + line->number;

	if (!event) {
		skip_line(reader, number, line->problem);
		return NULL;
	}
	if (event_is(event, "start") && value_int(&event->fields, "schema", 0) > EVENT_SCHEMA) {
		clear_progress(reader);
		log_error(
			"%s:%" PRIu64 ": schema %" PRId64
			" is newer than schema %d, which this accelsnoop reads (upgrade accelsnoop)",
			pass->part_name, number, value_int(&event->fields, "schema", 0),
			EVENT_SCHEMA);
		reader->err = -EPROTONOSUPPORT;
		return NULL;
	}
	if (!pass->events_in_part++) {
		free(pass->host);
		pass->host = xstring(event->host);
	}
	pass->mono_ns = event->mono_ns;
	pass->real_ns = event->real_ns;
	pass->events++;
	return event;
}

static const struct event *take_trouble(struct reader *reader)
{
	struct pass *pass = &reader->pass;

	reader->err = pass->batch->err;
	if (may_warn(reader) || reader->err)
		(reader->err ? log_error : log_warning)("%s", pass->batch->trouble);
	if (reader->err)
		return NULL;
	event_free(pass->loss);
	pass->loss = event_new_loss("input", 1);
	pass->loss->host = pass->host ?: "unknown";
	pass->loss->mono_ns = pass->mono_ns;
	pass->loss->real_ns = pass->real_ns;
	value_add_string(&pass->loss->fields, "message", pass->batch->trouble);
	return pass->loss;
}

static void free_pass(struct pass *pass)
{
	pipeline_stop(pass->pipeline);
	event_free(pass->loss);
	free(pass->part_name);
	free(pass->host);
	*pass = (struct pass){};
}

static void end_pass(struct reader *reader)
{
	const struct recording *first = reader->recordings.all.items;

	clear_progress(reader);
	if (--reader->passes_left) {
		free_pass(&reader->pass);
	} else if (!reader->pass.events) {
		log_error("no events in %s%s (a recording has one JSON object a line, in UTF-8)",
			  first->source ? input_file_name(&first->source->file) : first->folder,
			  reader->recordings.all.count > 1 ? " or the rest" : "");
		reader->err = -ENODATA;
	}
}

const struct event *reader_next(struct reader *reader)
{
	struct pass *pass = &reader->pass;
	const struct event *event = NULL;

	while (!event && !reader->err && reader->passes_left) {
		size_t index = pass->next_line++;

		pass->pipeline = pass->pipeline ?: pipeline_start(&reader->recordings);
		if (pass->batch && index < pass->batch->lines.count) {
			event = take_line(reader, &pass->batch->lines.items[index]);
		} else if (pass->batch && index == pass->batch->lines.count &&
			   pass->batch->trouble) {
			event = take_trouble(reader);
		} else if (!next_batch(reader)) {
			end_pass(reader);
			break;
		}
	}
	return event;
}

size_t reader_recording(const struct reader *reader)
{
	return reader->pass.batch->recording;
}

const char *reader_folder(const struct reader *reader, size_t recording)
{
	return reader->recordings.all.items[recording].folder;
}

static int copy_member(struct unpacker *unpacker, int fd)
{
	const void *data;
	uint64_t offset;
	ssize_t size;
	int err = 0;

	/* A sparse member has holes. */
	while (!err && (size = unpacker_read(unpacker, &data, &offset)))
		err = size < 0				     ? (int)size :
		      lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno :
							       write_all(fd, data, size);
	return err ?: (int)lseek(fd, 0, SEEK_SET);
}

static int open_member(struct reader *reader, const struct recording *recording, const char *path)
{
	__auto_free char *whole = xformat("%s%s", recording->members->folder, path);
	const struct archive_index *index = &recording->source->index;
	const struct archive_member *member = archive_index_find(index, whole);
	int fd = member ? open_scratch_file() : -ENOENT;
	int err = fd < 0 ? fd : copy_member(archive_seek(&reader->file_cursors, index, member), fd);

	if (err)
		close_descriptor(&fd);
	return err ?: fd;
}

int reader_open_file(struct reader *reader, size_t number, const char *path)
{
	const struct recording *recording = &reader->recordings.all.items[number];
	__auto_free char *whole = xformat("%s/%s", recording->folder ?: "", path);
	int fd;

	/* The path comes from an event, which anyone may have written. */
	if (strstr(path, ".."))
		return -ENOENT;
	if (recording->members)
		return open_member(reader, recording, path);
	fd = open(whole, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool reader_reads(const struct reader *reader, const char *path)
{
	return strcmp(path, "-") != 0 && recordings_include(&reader->recordings, path);
}

uint64_t reader_bad_lines(const struct reader *reader)
{
	return reader->pass.bad_lines;
}

int reader_error(const struct reader *reader)
{
	return reader->err;
}

int reader_close(struct reader *reader)
{
	int err = reader->err;

	clear_progress(reader);
	free_pass(&reader->pass);
	archive_cursors_close(&reader->file_cursors);
	recordings_free(&reader->recordings);
	free(reader);
	return err;
}
