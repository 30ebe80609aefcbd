// SPDX-License-Identifier: BSD-2-Clause
#include "input/batch.h"

#include "event/parse.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
/* Holds the events of a usual batch. */
#define ARENA_CHUNK (512 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void note_failure(struct batch *batch, struct splitter *splitter, int err, const char *cause)
{
	const char *name = splitter->part->file.path;

	if (err == -EBADMSG) {
		batch->trouble =
			xformat("%s is cut off or damaged, and was read in part: %s", name, cause);
		splitter->has_told_damage = true;
	} else if (cause && err != -EACCES) {
		batch->trouble = xformat("cannot read %s: %s", name, cause);
	} else {
		batch->trouble =
			xformat("cannot read %s: %s (%s)", name, strerror(-err), remedy_for(err));
	}
	if (err != -EBADMSG && !splitter->parts.recording->was_found)
		batch->err = err;
	splitter->has_failed = batch->err;
	splitter->part = NULL;
	batch->text.size = 0;
	batch->starts_too_long = false;
}

/* Members may be missing behind the damage. That is told after the archive's last recording. */
static bool tell_damage(struct batch *batch, struct splitter *splitter)
{
	const struct recording *recording = splitter->parts.recording;
	const struct source *source = recording ? recording->source : NULL;

	if (splitter->next_recording < splitter->recordings->all.count && source &&
	    recording[1].source == source)
		return false;
	if (source && source->index.damage && !splitter->has_told_damage)
		batch->trouble = xformat("%s is cut off or damaged, and was read in part: %s",
					 input_file_name(&source->file), source->index.damage);
	splitter->has_told_damage = batch->trouble;
	return batch->trouble;
}

/* Returns false if there is no further part. */
static bool open_part(struct batch *batch, struct splitter *splitter)
{
	struct unpacked_member member;
	int result;

	while (!(splitter->part = parts_next(&splitter->parts))) {
		if (tell_damage(batch, splitter))
			return true;
		if (splitter->next_recording == splitter->recordings->all.count)
			return false;
		parts_list(&splitter->parts,
			   &splitter->recordings->all.items[splitter->next_recording++]);
	}
	batch->part_name = xstring(splitter->part->file.path);
	result = splitter->part->err ?: unpacker_next(splitter->parts.unpacker, &member);
	if (result < 0)
		note_failure(batch, splitter, result,
			     splitter->part->err ? NULL : unpacker_error(splitter->parts.unpacker));
	else if (!result)
		splitter->part = NULL;
	return true;
}

static void read_lines(struct batch *batch, struct splitter *splitter)
{
	const char *newline = NULL;
	const void *data;
	uint64_t offset;
	ssize_t size;

	buf_put(&batch->text, splitter->rest.data, splitter->rest.size);
	splitter->rest.size = 0;
	while ((size = unpacker_read(splitter->parts.unpacker, &data, &offset)) > 0 &&
	       !(newline = memrchr(data, '\n', size))) {
		buf_put(&batch->text, data, size);
		if (batch->text.size > MAX_LINE) {
			batch->starts_too_long = true;
			batch->text.size = 0;
		}
	}
	if (newline) {
		size_t whole = newline + 1 - (const char *)data;

		buf_put(&batch->text, data, whole);
		buf_put(&splitter->rest, newline + 1, size - whole);
	} else if (size) {
		note_failure(batch, splitter, (int)size, unpacker_error(splitter->parts.unpacker));
	} else {
		batch->is_unterminated = batch->text.size || batch->starts_too_long;
		if (batch->is_unterminated)
			buf_putc(&batch->text, '\n');
		splitter->part = NULL;
	}
}

void batch_empty(struct batch *batch)
{
	free(batch->part_name);
	free(batch->trouble);
	batch->part_name = batch->trouble = NULL;
	batch->text.size = batch->lines.count = batch->line_count = 0;
	batch->starts_too_long = batch->is_unterminated = false;
	batch->err = 0;
	if (batch->arena_start)
		obstack_free(&batch->arena, batch->arena_start);
	/* Or each batch would in time keep room for the longest line. */
	if (batch->text.max > MIB)
		buf_free(&batch->text);
}

/* Of a file that is no recording, the form that it has instead. Every line of it would be bad. */
static const char *recognise_other_form(const char *text, size_t size)
{
	const char *first = text + strspn(text, BYTE_ORDER_MARK " \t\r\n");

	if (memmem(text, size, "}\n{\"", 4) || memmem(text, size, "}\r\n{\"", 5))
		return NULL;
	if (*first == '[' && first[1 + strspn(first + 1, " \t\r\n")] == '{')
		return "it is a JSON array, not one object a line (convert it with jq -c '.[]')";
	if (*first == '{' && first[1] && strchr("\r\n", first[1 + strspn(first + 1, " \t")]))
		return "it is indented JSON, not one object a line (convert it with jq -c .)";
	if (starts_with(first, "{\"recordings\":") || starts_with(first, "{\"displayTimeUnit\":"))
		return "it is a report or an export (name the recording that it was made from)";
	if (memmem(text, size, "}\r{", 3))
		return "its lines end with a carriage return alone (convert it with tr '\\r' '\\n')";
	if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
		return "it is in UTF-16, not UTF-8 (convert it with iconv -f utf-16 -t utf-8)";
	if (*first != '{' && memchr(text, '\0', size) && !memmem(text, size, "\"type\"", 6))
		return "it is neither JSON lines nor a tar, zip, gzip, zstd, xz or bzip2 file";
	return NULL;
}

bool batch_fill(struct batch *batch, struct splitter *splitter)
{
	const char *form;

	if (splitter->has_failed || (!splitter->part && !open_part(batch, splitter)))
		return false;
	batch->recording = splitter->next_recording - 1;
	if (splitter->part)
		read_lines(batch, splitter);
	memset(buf_room(&batch->text, JSON_PADDING), 0, JSON_PADDING);
	form = batch->part_name ? recognise_other_form(batch->text.data, batch->text.size) : NULL;
	if (form) {
		splitter->part = &splitter->parts.all.items[splitter->parts.next - 1];
		splitter->rest.size = 0;
		note_failure(batch, splitter, -EINVAL, form);
	}
	return true;
}

static void parse_line(struct batch *batch, char *line, const char *end)
{
	struct batch_line parsed = { NULL, "longer than the limit of 4 MiB", ++batch->line_count };

	if ((size_t)(end - line) <= MAX_LINE && !(batch->starts_too_long && parsed.number == 1)) {
		/* On any line, since `cat` may have joined several files. */
		if (*line != '{' && starts_with(line, BYTE_ORDER_MARK))
			line += strlen(BYTE_ORDER_MARK);
		if (*line != '{' && line + strspn(line, " \t\r") == end)
			return;
		parsed.event =
			event_parse_in_place(&batch->arena, line, end - line, &parsed.problem);
	}
	*vec_add(&batch->lines) = parsed;
}

void batch_parse(struct batch *batch)
{
	char *end = batch->text.data + batch->text.size;

	if (!batch->arena_start)
		obstack_begin(&batch->arena, ARENA_CHUNK);
	batch->arena_start = obstack_alloc(&batch->arena, 1);
	for (char *line = batch->text.data, *newline; line < end; line = newline + 1) {
		newline = memchr(line, '\n', end - line);
		parse_line(batch, line, newline);
	}
}

void batch_free(struct batch *batch)
{
	if (batch->arena_start)
		obstack_free(&batch->arena, NULL);
	free(batch->part_name);
	free(batch->trouble);
	free(batch->lines.items);
	buf_free(&batch->text);
}

void splitter_free(struct splitter *splitter)
{
	parts_free(&splitter->parts);
	buf_free(&splitter->rest);
}
