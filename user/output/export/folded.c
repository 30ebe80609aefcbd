// SPDX-License-Identifier: BSD-2-Clause
/* Flame graph input: "solver;main;exchange;mpi.error:MPI_Send:MPI_ERR_RANK 3". */
#include <inttypes.h>

#include "event/meaning.h"
#include "event/wording.h"
#include "output/export/export.h"
#include "analysis/storm.h"

/* Not in a struct table, whose keys are shorter than a stack can be. */
struct line {
	uint64_t count;
	UT_hash_handle hh;
	char text[];
};

struct folded {
	struct output output;
	FILE *file;
	struct line *lines;
	size_t bytes;
	struct table storms;
	struct quota quota;
	struct buf stack, text;
	VEC(const struct value *) frames;
};

static void put_name(struct buf *out, const char *name)
{
	size_t start = out->size;

	buf_put_printable(out, name);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void put_frame(struct buf *out, const struct value *frame)
{
	const char *symbol = value_string(frame, "symbol");

	/* Without a symbol, the module alone, as perf has it: offsets would split the flames. */
	buf_puts(out, symbol ? ";" : ";[");
	put_name(out, symbol ?: basename(value_string(frame, "module") ?: "unknown"));
	buf_puts(out, symbol ? "" : "]");
}

static void put_stack(struct folded *folded, const struct event *event)
{
	folded->frames.count = 0;
	value_for_each(frame, value_get(&event->fields, "stack"))
		*vec_add(&folded->frames) = frame;
	for (size_t i = folded->frames.count; i--;)
		put_frame(&folded->stack, folded->frames.items[i]);
}

/* Tail calls drop the failed function from a stack, so the event itself is the last frame. */
static void put_leaf(struct buf *out, const struct event *event)
{
	__auto_free char *label = wording_label(event);
	const char *details[] = { label, event_text(event, "function"), event_text(event, "class"),
				  event_has_failed(event) ? event_text(event, "status") : NULL };

	buf_putc(out, ';');
	put_name(out, event->type);
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		if (details[i]) {
			buf_putc(out, ':');
			put_name(out, details[i]);
		}
	}
}

static int by_text(const struct line *a, const struct line *b)
{
	return strcmp(a->text, b->text);
}

static void write_lines(struct folded *folded)
{
	HASH_SORT(folded->lines, by_text);
	hash_for_each_removed(line, folded->lines) {
		fprintf(folded->file, "%s %" PRIu64 "\n", line->text, line->count);
		free(line);
	}
	folded->bytes = 0;
}

static void count_line(struct folded *folded, const struct buf *text, uint64_t count)
{
	struct line *line;

	/* Flame graph tools add up equal lines, so a full table can simply be written out. */
	if (folded->bytes > QUOTA_BYTES)
		write_lines(folded);
	HASH_FIND(hh, folded->lines, text->data, text->size, line);
	if (!line) {
		line = xzalloc(sizeof(*line) + text->size + 1);
		memcpy(line->text, text->data, text->size);
		HASH_ADD_KEYPTR(hh, folded->lines, line->text, text->size, line);
		folded->bytes += sizeof(*line) + text->size;
	}
	line->count += count;
}

static void folded_write(struct output *output, const struct event *event)
{
	struct folded *folded = container_of(output, struct folded, output);

	if (!value_get(&event->fields, "stack") && !event_has_failed(event) &&
	    !event->about->is_call)
		return;
	folded->stack.size = folded->text.size = 0;
	put_stack(folded, event);
	storm_attribute(&folded->storms, event->pid, event, &folded->stack);
	put_name(&folded->text, event->comm ?: "unknown");
	buf_put(&folded->text, folded->stack.data, folded->stack.size);
	put_leaf(&folded->text, event);
	count_line(folded, &folded->text, event_weight(event));
}

static int folded_close(struct output *output)
{
	struct folded *folded = container_of(output, struct folded, output);

	if (!folded->lines)
		log_warning("the recording holds no error, call or stack, so there is no flame");
	write_lines(folded);
	table_clear(&folded->storms);
	buf_free(&folded->stack);
	buf_free(&folded->text);
	free(folded->frames.items);
	free(folded);
	return 0;
}

struct output *folded_open(const struct export_target *target)
{
	struct folded *folded = xzalloc(sizeof(*folded));

	folded->output = (struct output){ .write = folded_write, .close = folded_close };
	folded->file = target->file;
	folded->storms.quota = &folded->quota;
	return &folded->output;
}
