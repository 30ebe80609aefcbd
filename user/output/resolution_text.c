// SPDX-License-Identifier: BSD-2-Clause
#include "output/resolution_text.h"

#include "event/json.h"
#include "event/meaning.h"
#include "inspect/gpu/code_object.h"

struct open_object {
	struct inspector inspector;
	char *path;
	struct code_object object;
};

static const struct code_object *open_object(struct open_object *last, struct reader *reader,
					     const struct holder *holder)
{
	const char *name = event_text(holder->answer, "object");
	__auto_free char *path = xformat("objects/%s", basename(name ?: ""));
	__auto_close int fd = -1;
	int err;

	if (!name)
		return NULL;
	if (!last->path || strcmp(last->path, path) != 0) {
		free(last->path);
		last->path = xstring(path);
		code_object_free(&last->object);
		fd = reader_open_file(reader, holder->recording, path);
		err = fd < 0 ? fd : code_object_read(&last->inspector, fd, &last->object);
		if (err)
			log_warning("no source lines, as %s cannot be read: %s", path,
				    strerror(-err));
	}
	return last->object.summary ? &last->object : NULL;
}

static void put_place(struct buf *out, const struct holder *holder)
{
	const struct event *answer = holder->answer;
	const char *name = event_text(answer, "name"), *kind = event_text(answer, "kind");
	struct buf place = {};

	if (!kind)
		buf_puts(&place, "in no function");
	else if (!strcmp(kind, "descriptor"))
		buf_printf(&place, "the descriptor of kernel %s", name);
	else
		buf_printf(&place, "%s %s+0x%jx", kind, name,
			   (uintmax_t)event_amount(answer, "offset"));
	if (event_text(answer, "file"))
		buf_printf(&place, " at %s:%ju", event_text(answer, "file"),
			   (uintmax_t)event_amount(answer, "line"));
	buf_put_line(out, "%#jx: %s", (uintmax_t)holder->address, buf_string(&place));
	buf_free(&place);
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
	if (holder->is_unloaded)
		buf_printf(out, ", until %s", event_text(answer, "unloaded"));
	buf_putc(out, '\n');
}

int resolution_print(struct resolution *resolution, struct reader *reader)
{
	struct open_object last = {};
	struct buf out = {};
	int err = 0;

	vec_for_each(holder, &resolution->holders) {
		resolution_complete(holder, open_object(&last, reader, holder));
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
	free(last.path);
	code_object_free(&last.object);
	inspector_stop(&last.inspector);
	return err;
}
