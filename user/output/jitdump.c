// SPDX-License-Identifier: BSD-2-Clause
#include "output/jitdump.h"

#include <uthash.h>

#include "event/loss.h"
#include "event/meaning.h"
#include "output/jitdump_file.h"
#include "recording/folder.h"
#include "recording/rotation.h"

/* No file is kept open: there may be one for each of thousands of processes. */
struct dump {
	int pid;
	char *path;
	uint64_t next_index;
	bool has_failed, lacks_room;
	UT_hash_handle hh;
};

struct jitdump {
	struct output output;
	struct dump *dumps;
	uint64_t latest_time;
};

static bool is_open;

/* @result is that of appending to @fd. */
static void check_writing(struct dump *dump, int fd, int result)
{
	if (!result)
		return;
	if (!dump->has_failed)
		loss_admit("object", dump->pid, "cannot write %s: %s (export will rebuild it)",
			   dump->path, strerror(-result));
	dump->has_failed = true;
	/* perf gives up on an empty file. */
	if (fd >= 0 && !lseek(fd, 0, SEEK_END))
		folder_remove(dump->path);
}

static void close_dump(struct jitdump *jitdump, struct dump *dump)
{
	/* --max-size may have removed it. */
	if (!folder_touch(dump->path)) {
		__auto_close int fd = folder_file(dump->path, O_APPEND);

		check_writing(dump, fd,
			      fd < 0 ? fd :
				       jitdump_append_close(fd, dump->pid, jitdump->latest_time));
	}
	HASH_DEL(jitdump->dumps, dump);
	free(dump->path);
	free(dump);
}

static void write_load(struct dump *dump, const struct event *event)
{
	struct jitdump_load load = { event->pid, event->tid, event->mono_ns, .image = event->code };
	__auto_close int fd = folder_file(dump->path, O_APPEND);

	check_writing(dump, fd, fd < 0 ? fd : jitdump_append_load(fd, &load, &dump->next_index));
}

static void write_event(struct output *output, const struct event *event)
{
	struct jitdump *jitdump = container_of(output, struct jitdump, output);
	const char *path =
		event_is(event, "hsa.load") ? value_string(&event->fields, "jitdump") : NULL;
	struct dump *dump;

	jitdump->latest_time = MAX(jitdump->latest_time, event->mono_ns);
	if (!path && !event_is(event, "process.exit"))
		return;
	HASH_FIND_INT(jitdump->dumps, &event->pid, dump);
	if (dump && (!path || strcmp(path, dump->path) != 0)) {
		close_dump(jitdump, dump);
		dump = NULL;
	}
	if (path && !dump) {
		dump = xzalloc(sizeof(*dump));
		*dump = (struct dump){ event->pid, .path = xstring(path) };
		HASH_ADD_INT(jitdump->dumps, pid, dump);
	}
	if (!path || dump->lacks_room)
		return;
	/* What a load adds is about as large as its object. */
	dump->lacks_room = event->code && !rotation_take_spare(event_amount(event, "object_size"));
	if (dump->lacks_room)
		folder_remove(dump->path);
	else
		write_load(dump, event);
}

static int close_all(struct output *output)
{
	struct jitdump *jitdump = container_of(output, struct jitdump, output);
	struct dump *dump, *next;

	HASH_ITER(hh, jitdump->dumps, dump, next)
		close_dump(jitdump, dump);
	free(jitdump);
	return 0;
}

char *jitdump_name(pid_t pid)
{
	return is_open ? folder_name_jitdump(pid) : NULL;
}

struct output *jitdump_open(void)
{
	struct jitdump *jitdump = xzalloc(sizeof(*jitdump));

	is_open = true;
	jitdump->output = (struct output){ .write = write_event, .close = close_all };
	return &jitdump->output;
}
