// SPDX-License-Identifier: BSD-2-Clause
#include "output/events_file.h"

#include "event/json.h"
#include "event/meaning.h"
#include "event/parse.h"
#include "recording/folder.h"
#include "recording/rotation.h"

#define WRITE_SIZE (256 * KIB)
/* While the disk is full, this much waits for it. */
#define BACKLOG_MAX (16 * MIB)
/* Set aside on the disk, so that even a full one takes the last `lost` and the `end`. */
#define RESERVE_SIZE (32 * KIB)

struct events_file {
	struct output output;
	int fd, reserve;
	uint64_t size, max_size;
	struct buf lines;
	int err; /* of the latest write */
	uint64_t dropped;
	bool has_grown; /* by more than events */
	struct event latest; /* only its host and times */
};

static struct events_file *file_of(struct output *output)
{
	return container_of(output, struct events_file, output);
}

static void write_lines(struct events_file *file)
{
	int err = file->fd < 0 ? file->fd : write_all(file->fd, file->lines.data, file->lines.size);
	size_t written = file->lines.size;

	if (err) {
		off_t end = lseek(file->fd, 0, SEEK_END);
		size_t partial = end > (off_t)file->size ? end - file->size : 0;
		const char *newline = memrchr(file->lines.data, '\n', MIN(partial, written));

		written = newline ? newline + 1 - file->lines.data : 0;
		if (partial != written && ftruncate(file->fd, (off_t)(file->size + written)))
			err = -errno;
		memmove(file->lines.data, file->lines.data + written, file->lines.size - written);
	}
	if (err && !file->err)
		log_warning("cannot write " EVENTS_FILE ": %s (make room, or give --max-size)",
			    strerror(-err));
	file->err = err;
	file->size += written;
	file->lines.size -= written;
}

static void keep_within_bound(struct events_file *file)
{
	bool is_full = file->size >= file->max_size / ROTATION_PARTS;

	if (is_full && !rotation_retire_events()) {
		close(file->fd);
		file->fd = folder_file(EVENTS_FILE, O_APPEND);
		file->size = 0;
	}
	if (is_full || file->has_grown)
		rotation_prune();
	rotation_tell(&file->lines, &file->latest);
	file->has_grown = false;
}

/* How many events it stands for: a storm's count, or the count of a `lost`. */
static uint64_t weight_of(const struct event *event)
{
	return event_is(event, "lost") ? event_amount(event, "count") : event_weight(event);
}

static uint64_t line_weight(const char *line, size_t size)
{
	const char *problem;
	struct event *event = event_parse(line, size, &problem);
	uint64_t weight = event ? weight_of(event) : 1;

	event_free(event);
	return weight;
}

static void flush(struct output *output)
{
	struct events_file *file = file_of(output);

	if (file->fd < 0)
		file->fd = folder_file(EVENTS_FILE, O_APPEND);
	if (file->lines.size)
		write_lines(file);
	if (file->max_size && file->latest.host)
		keep_within_bound(file);
	if (file->lines.size && !file->err)
		write_lines(file);
}

static void write_event(struct output *output, const struct event *event)
{
	struct events_file *file = file_of(output);
	size_t start = file->lines.size;

	json_put_event(&file->lines, event);
	file->latest.host = event->host;
	file->latest.mono_ns = event->mono_ns;
	file->latest.real_ns = event->real_ns;
	file->has_grown |= event->code != NULL;
	rotation_follow(event);
	/* A `lost` has been added to the total already, so it gets more room than the others. */
	if (start > BACKLOG_MAX && (start > 2 * BACKLOG_MAX || !event_is(event, "lost"))) {
		file->dropped += weight_of(event);
		file->lines.size = start;
	} else if (!file->err && file->lines.size >= MIN(WRITE_SIZE, (file->max_size ?: GIB) /
									     ROTATION_PARTS / 2)) {
		flush(output);
	}
}

static void give_up_backlog(struct events_file *file)
{
	char *line = buf_string(&file->lines), *end = line + file->lines.size;

	file->lines.size = 0;
	for (size_t size; line < end; line += size) {
		size = (char *)memchr(line, '\n', end - line) + 1 - line;
		if (starts_with(line, "{\"type\":\"lost\"") &&
		    file->lines.size < RESERVE_SIZE / 2) {
			memmove(file->lines.data + file->lines.size, line, size);
			file->lines.size += size;
		} else {
			file->dropped += line_weight(line, size);
		}
	}
}

static uint64_t take_lost(struct output *output, bool is_last_chance)
{
	struct events_file *file = file_of(output);
	uint64_t dropped;

	if (file->err && !is_last_chance)
		return 0;
	if (file->err)
		give_up_backlog(file);
	dropped = file->dropped;
	file->dropped = 0;
	return dropped;
}

static int close_file(struct output *output)
{
	struct events_file *file = file_of(output);
	int err;

	close_descriptor(&file->reserve);
	file->max_size = 0;
	flush(output);
	rotation_set_limit(0);
	err = file->err ?: (close(file->fd) ? -errno : 0);
	if (err)
		log_error("the recording is incomplete: %s", strerror(-err));
	buf_free(&file->lines);
	free(file);
	return err;
}

/* A run that was killed may have left half a line. */
static int cut_to_whole_lines(struct events_file *file)
{
	uint64_t size = lseek(file->fd, 0, SEEK_END);
	char last = 0;

	for (file->size = size;
	     file->size && read_at(file->fd, file->size - 1, &last, 1) && last != '\n';)
		file->size--;
	if (file->size == size)
		return 0;
	/* An editor may have taken off no more than the newline. */
	if (read_at(file->fd, size - 1, &last, 1) && last == '}') {
		file->size = size + 1;
		return write_all(file->fd, "\n", 1);
	}
	log_warning("removing the cut-off last line of " EVENTS_FILE);
	return ftruncate(file->fd, (off_t)file->size) ? -errno : 0;
}

static int set_aside_reserve(struct events_file *file)
{
	file->reserve = folder_file(DRAFT_PREFIX "reserve", O_EXCL);
	folder_remove(DRAFT_PREFIX "reserve");
	return file->reserve < 0 ? file->reserve : -posix_fallocate(file->reserve, 0, RESERVE_SIZE);
}

struct output *events_file_open(uint64_t max_size)
{
	struct events_file *file = xzalloc(sizeof(*file));
	int err;

	file->output = (struct output){ write_event, flush, take_lost, close_file };
	file->max_size = max_size;
	file->has_grown = true;
	file->reserve = -1;
	file->fd = folder_file(EVENTS_FILE, O_APPEND);
	err = file->fd < 0 ? file->fd : cut_to_whole_lines(file) ?: set_aside_reserve(file);
	rotation_set_limit(err ? 0 : max_size);
	if (!err)
		return &file->output;
	log_error("cannot write " EVENTS_FILE ": %s (choose another folder with -o)",
		  err == -ELOOP ? "it is a link, or not a plain file" : strerror(-err));
	close_descriptor(&file->fd);
	close_descriptor(&file->reserve);
	free(file);
	return NULL;
}
