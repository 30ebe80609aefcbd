// SPDX-License-Identifier: BSD-2-Clause
#include "output/jitdump.h"

#include <elf.h>
#include <uthash.h>

#include "inspect/gpu/code_object.h"
#include "recording/folder.h"

#define JITDUMP_MAGIC 0x4a695444
#define WRITE_SIZE (256 * KIB)

/* perf 6.12 misreads a file whose header is any larger. */
struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

enum {
	JIT_CODE_LOAD = 0,
	JIT_CODE_DEBUG_INFO = 2,
	JIT_CODE_CLOSE = 3
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* Followed by the name and the code. */
struct load_record {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct debug_record {
	struct record_header header;
	uint64_t address, count;
};

/* Followed by the file's name. */
struct debug_entry {
	uint64_t address;
	uint32_t line, discriminator;
};

/* No file is kept open: there may be one for each of thousands of processes. */
struct dump {
	int pid;
	char *path;
	uint64_t next_index;
	UT_hash_handle hh;
};

struct jitdump {
	struct output output;
	struct dump *dumps;
	uint64_t latest_time;
};

struct writer {
	int fd, err;
	struct buf pending;
	off_t whole_size; /* to go back to after a failure */
};

static bool is_open;

static void write_pending(struct writer *writer)
{
	writer->err =
		writer->err ?: write_all(writer->fd, writer->pending.data, writer->pending.size);
	writer->pending.size = 0;
}

static struct writer begin(const struct dump *dump, uint64_t time)
{
	struct file_header header = { JITDUMP_MAGIC, 1, sizeof(header), EM_AMDGPU, 0, dump->pid,
				      time,	     0 };
	struct writer writer = { .fd = folder_file(dump->path, O_APPEND) };

	writer.err = MIN(writer.fd, 0);
	writer.whole_size = lseek(writer.fd, 0, SEEK_END);
	if (!writer.whole_size)
		buf_put(&writer.pending, &header, sizeof(header));
	write_pending(&writer);
	return writer;
}

static void finish(struct writer *writer, const struct dump *dump)
{
	write_pending(writer);
	if (writer->err) {
		log_warning("cannot write %s: %s", dump->path, strerror(-writer->err));
		/* perf gives up on an empty file, and misreads what follows half a record. */
		if (writer->whole_size <= 0 || ftruncate(writer->fd, writer->whole_size))
			folder_remove(dump->path);
	}
	close_descriptor(&writer->fd);
	buf_free(&writer->pending);
}

static void put_entry(struct buf *out, const struct code_image *image, uint64_t address,
		      const struct code_line *line)
{
	const char *file = image->object->strings + line->file;

	buf_put(out, &(struct debug_entry){ image->delta + address, line->line, 0 },
		sizeof(struct debug_entry));
	buf_put(out, file, strlen(file) + 1);
}

static void put_lines(struct buf *out, const struct event *event,
		      const struct code_function *function)
{
	const struct code_image *image = event->code;
	struct debug_record record = { { JIT_CODE_DEBUG_INFO, 0, event->mono_ns },
				       image->delta + function->address,
				       0 };
	const struct code_line *lines, *last = NULL;
	size_t count = code_function_lines(image->object, function, &lines), start = out->size;

	buf_put(out, &record, sizeof(record));
	for (size_t i = 0; i < count; i++) {
		if (!lines[i].line)
			continue;
		last = &lines[i];
		put_entry(out, image, last->address, last);
		record.count++;
	}
	if (!last) {
		out->size = start;
		return;
	}
	/* perf gives a line only the addresses up to the next entry. */
	put_entry(out, image, function->address + function->size, last);
	record.count++;
	record.header.size = out->size - start;
	memcpy(out->data + start, &record, sizeof(record));
}

static void put_function(struct writer *writer, struct dump *dump, const struct event *event,
			 const struct code_function *function)
{
	const char *name = event->code->object->strings + function->name;
	uint64_t address = event->code->delta + function->address;
	struct load_record record = { { JIT_CODE_LOAD,
					sizeof(record) + strlen(name) + 1 + function->size,
					event->mono_ns },
				      event->pid,
				      event->tid,
				      address,
				      address,
				      function->size,
				      dump->next_index++ };

	put_lines(&writer->pending, event, function);
	buf_put(&writer->pending, &record, sizeof(record));
	buf_put(&writer->pending, name, strlen(name) + 1);
	for (uint64_t done = 0, size; done < function->size && !writer->err; done += size) {
		size = MIN(function->size - done, WRITE_SIZE);
		if (!read_at(event->code->fd, function->file_offset + done,
			     buf_room(&writer->pending, size), size))
			writer->err = -EIO;
		writer->pending.size += size;
		if (writer->pending.size >= WRITE_SIZE)
			write_pending(writer);
	}
}

static void close_dump(struct jitdump *jitdump, struct dump *dump)
{
	struct record_header record = { JIT_CODE_CLOSE, sizeof(record), jitdump->latest_time };

	/* --max-size may have removed it. */
	if (!folder_touch(dump->path)) {
		struct writer writer = begin(dump, record.time);

		buf_put(&writer.pending, &record, sizeof(record));
		finish(&writer, dump);
	}
	HASH_DEL(jitdump->dumps, dump);
	free(dump->path);
	free(dump);
}

static void write_load(struct dump *dump, const struct event *event)
{
	const struct code_object *object = event->code ? event->code->object : NULL;
	struct writer writer = begin(dump, event->mono_ns);

	for (size_t i = 0; object && i < object->summary->function_count && !writer.err; i++)
		if (object->functions[i].size)
			put_function(&writer, dump, event, &object->functions[i]);
	finish(&writer, dump);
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
	if (path)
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
