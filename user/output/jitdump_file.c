// SPDX-License-Identifier: BSD-2-Clause
#include "output/jitdump_file.h"

#include <elf.h>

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

struct writer {
	int fd, err;
	struct buf pending;
	off_t whole_size; /* to go back to after a failure */
};

static void write_pending(struct writer *writer)
{
	writer->err =
		writer->err ?: write_all(writer->fd, writer->pending.data, writer->pending.size);
	writer->pending.size = 0;
}

static struct writer begin(int fd, int pid, uint64_t time)
{
	struct file_header header = {
		JITDUMP_MAGIC, 1, sizeof(header), EM_AMDGPU, 0, pid, time, 0
	};
	struct writer writer = { fd, .whole_size = lseek(fd, 0, SEEK_END) };

	if (!writer.whole_size)
		buf_put(&writer.pending, &header, sizeof(header));
	return writer;
}

static int finish(struct writer *writer)
{
	write_pending(writer);
	buf_free(&writer->pending);
	/* perf misreads what follows half a record. */
	if (writer->err && ftruncate(writer->fd, writer->whole_size))
		return -errno;
	return writer->err;
}

static void put_entry(struct buf *out, const struct code_image *image, uint64_t address,
		      const struct code_line *line)
{
	const char *file = image->object->strings + line->file;

	buf_put(out, &(struct debug_entry){ image->delta + address, line->line, 0 },
		sizeof(struct debug_entry));
	buf_put(out, file, strlen(file) + 1);
}

static void put_lines(struct buf *out, const struct jitdump_load *load,
		      const struct code_function *function)
{
	const struct code_image *image = load->image;
	struct debug_record record = { { JIT_CODE_DEBUG_INFO, 0, load->time },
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

static void put_function(struct writer *writer, uint64_t index, const struct jitdump_load *load,
			 const struct code_function *function)
{
	const char *name = load->image->object->strings + function->name;
	uint64_t address = load->image->delta + function->address;
	struct load_record record = {
		{ JIT_CODE_LOAD, sizeof(record) + strlen(name) + 1 + function->size, load->time },
		load->pid,
		load->tid,
		address,
		address,
		function->size,
		index
	};

	put_lines(&writer->pending, load, function);
	buf_put(&writer->pending, &record, sizeof(record));
	buf_put(&writer->pending, name, strlen(name) + 1);
	for (uint64_t done = 0, size; done < function->size && !writer->err; done += size) {
		size = MIN(function->size - done, WRITE_SIZE);
		if (!read_at(load->image->fd, function->file_offset + done,
			     buf_room(&writer->pending, size), size))
			writer->err = -EIO;
		writer->pending.size += size;
		if (writer->pending.size >= WRITE_SIZE)
			write_pending(writer);
	}
}

int jitdump_append_load(int fd, const struct jitdump_load *load, uint64_t *next_index)
{
	const struct code_object *object = load->image ? load->image->object : NULL;
	struct writer writer = begin(fd, load->pid, load->time);

	for (size_t i = 0; object && i < object->summary->function_count && !writer.err; i++) {
		const struct code_function *function = &object->functions[i];

		if (function->size &&
		    code_name_matches(load->kernels, object->strings + function->name,
				      object->strings + function->symbol))
			put_function(&writer, (*next_index)++, load, function);
	}
	return finish(&writer);
}

int jitdump_append_close(int fd, int pid, uint64_t time)
{
	struct record_header record = { JIT_CODE_CLOSE, sizeof(record), time };
	struct writer writer = begin(fd, pid, time);

	buf_put(&writer.pending, &record, sizeof(record));
	return finish(&writer);
}

load_times jitdump_read_times(int fd)
{
	uint64_t at = sizeof(struct file_header), end = MAX(lseek(fd, 0, SEEK_END), 0);
	struct record_header record;
	struct file_header header;
	load_times times = {};

	if (!read_at(fd, 0, &header, sizeof(header)) || header.magic != JITDUMP_MAGIC)
		return times;
	for (; read_at(fd, at, &record, sizeof(record)) && record.kind != JIT_CODE_CLOSE &&
	       record.size >= sizeof(record) && record.size <= end - at;
	     at += record.size)
		if (record.kind == JIT_CODE_LOAD)
			*vec_add(&times) = record.time;
	sort_by_first_word(times.items, times.count, sizeof(*times.items));
	return times;
}
