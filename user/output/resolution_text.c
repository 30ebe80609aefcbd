// SPDX-License-Identifier: BSD-2-Clause
#include "output/resolution_text.h"

#include "event/json.h"
#include "event/meaning.h"
#include "inspect/gpu/code_object.h"
#include "inspect/gpu/kernel.h"

/* Each may take milliseconds in a large object, and the inspector has a time limit. */
#define ADDRESSES_AT_ONCE 64

/* Code that belongs to no line gets that of the call which it was inlined at. */
static void add_source(struct code_sources *sources, struct value *fields)
{
	code_sources_add_next(sources, fields);
	value_for_each(frame, value_get(fields, "frames")) {
		if (value_get(fields, "line") || !value_get(frame, "line"))
			continue;
		value_add_string(fields, "file", value_string(frame, "file"));
		value_add_int(fields, "line", value_int(frame, "line", 0));
	}
}

/* These all have one object, so it is read once. It overwrites the list. */
static void complete(struct inspector *inspector, struct reader *reader, struct holder **holders,
		     size_t count)
{
	const char *name = event_text(holders[0]->answer, "object");
	__auto_free char *path = xformat("objects/%s", basename(name ?: ""));
	__auto_free uint64_t *addresses = xresize(NULL, count, sizeof(*addresses));
	__auto_close int fd = name ? reader_open_file(reader, holders[0]->recording, path) : -1;
	struct code_sources sources = {};
	struct code_object object = {};
	int err = fd < 0 ? fd : code_object_read(inspector, fd, &object);
	size_t wanted = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t address = resolution_complete(holders[i], object.summary ? &object : NULL);

		/* A name may match thousands of kernels, and their first lines say enough. */
		if (address && !value_get(&holders[i]->answer->fields, "descriptor")) {
			addresses[wanted] = address;
			holders[wanted++] = holders[i];
		}
	}
	for (size_t i = 0; i < wanted && !err; i++) {
		if (i % ADDRESSES_AT_ONCE == 0)
			err = code_sources_read(inspector, fd, addresses + i,
						MIN(wanted - i, ADDRESSES_AT_ONCE), &sources);
		add_source(&sources, &holders[i]->answer->fields);
	}
	if (err && name)
		log_warning("no source lines, as %s cannot be read: %s", path, strerror(-err));
	buf_free(&sources.answer);
	code_object_free(&object);
}

static int compare_objects(const void *one, const void *other)
{
	return strcmp(event_text((*(struct holder *const *)one)->answer, "object") ?: "",
		      event_text((*(struct holder *const *)other)->answer, "object") ?: "");
}

static void complete_all(struct resolution *resolution, struct reader *reader)
{
	VEC(struct holder *) sorted = {};
	struct inspector inspector = {};

	vec_for_each(holder, &resolution->holders)
		*vec_add(&sorted) = holder;
	if (sorted.count)
		qsort(sorted.items, sorted.count, sizeof(struct holder *), compare_objects);
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		while (end < sorted.count &&
		       !compare_objects(&sorted.items[first], &sorted.items[end]))
			end++;
		complete(&inspector, reader, &sorted.items[first], end - first);
	}
	free(sorted.items);
	inspector_stop(&inspector);
}

static void put_line_of(struct buf *out, const struct value *frame)
{
	if (value_string(frame, "file"))
		buf_printf(out, " at %s", value_string(frame, "file"));
	if (value_get(frame, "line"))
		buf_printf(out, ":%jd", (intmax_t)value_int(frame, "line", 0));
}

static void put_inlined_calls(struct buf *out, const struct value *first)
{
	struct buf line = {};

	for (const struct value *frame = first; first && first->next && frame;
	     frame = frame->next) {
		line.size = 0;
		buf_puts(&line, value_string(frame, "symbol") ?: "?");
		put_line_of(&line, frame);
		buf_put_line(out, "    %-12s %s", frame == first ? "in" : "inlined into",
			     buf_string(&line));
	}
	buf_free(&line);
}

static void put_place(struct buf *out, const struct holder *holder)
{
	const struct event *answer = holder->answer;
	const char *name = event_text(answer, "name"), *kind = event_text(answer, "kind");
	const struct value *frames = value_get(&answer->fields, "frames");
	struct buf place = {};

	if (!kind)
		buf_puts(&place, "in no function");
	else if (!strcmp(kind, "descriptor"))
		buf_printf(&place, "the descriptor of kernel %s", name);
	else
		buf_printf(&place, "%s %s+0x%jx", kind, name,
			   (uintmax_t)event_amount(answer, "offset"));
	/* The function's own line, and not that of a header which it has inlined. */
	put_line_of(&place,
		    frames && value_get(frames->last, "line") ? frames->last : &answer->fields);
	buf_put_line(out, "%#jx: %s", (uintmax_t)holder->address, buf_string(&place));
	buf_free(&place);
	put_inlined_calls(out, value_first(frames));
	if (value_get(&answer->fields, "descriptor"))
		buf_put_line(out, "    descriptor   %#jx",
			     (uintmax_t)value_address(&answer->fields, "descriptor"));
}

static void put_in_words(struct buf *out, const struct holder *holder)
{
	const struct event *answer = holder->answer;
	__auto_free char *rank = xformat(", rank %d", answer->rank);

	put_place(out, holder);
	buf_put_line(out, "    code object  %s (%s), offset 0x%jx",
		     event_text(answer, "uri") ?: "unnamed",
		     event_text(answer, "target") ?: "unknown target",
		     (uintmax_t)(holder->address - holder->base));
	buf_put_line(out, "    process      %d (%s) on %s%s", answer->pid, answer->comm ?: "?",
		     answer->host, answer->rank == RANK_UNKNOWN ? "" : rank);
	buf_printf(out, "    loaded       %s",
		   value_bool(&answer->fields, "existing") ? "before " : "");
	json_put_time(out, answer->real_ns);
	if (event_text(answer, "unloaded"))
		buf_printf(out, ", until %s", event_text(answer, "unloaded"));
	buf_putc(out, '\n');
}

int resolution_print(struct resolution *resolution, struct reader *reader)
{
	struct buf out = {};
	int err = 0;

	complete_all(resolution, reader);
	vec_for_each(holder, &resolution->holders) {
		out.size = 0;
		if (resolution->as_json)
			json_put_event(&out, holder->answer);
		else
			put_in_words(&out, holder);
		err = err ?: write_all(STDOUT_FILENO, out.data, out.size);
	}
	if (err)
		log_error("cannot write to standard output: %s", strerror(-err));
	buf_free(&out);
	return err;
}
