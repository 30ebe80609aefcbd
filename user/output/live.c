// SPDX-License-Identifier: BSD-2-Clause
#include "output/live.h"

#include "base/async_writer.h"
#include "base/table.h"
#include "event/meaning.h"
#include "output/event_line.h"

#define BACKLOG (4 * MIB)
/* Nobody reads more, and a terminal would fall behind. Failures have an allowance of their own. */
#define BURST_LINES 5000
#define LINES_PER_SECOND 100
#define WARNING_INTERVAL (10 * NS_PER_S)
/* The ranks of a job mostly fail alike. Without -v, only so many such lines are shown at a time. */
#define ALIKE_LINES 3
#define ALIKE_INTERVAL (60 * NS_PER_S)

struct alike {
	struct row row;
	uint64_t since;
};

struct allowance {
	uint64_t spent_until; /* the time by which the lines so far have been earned */
};

struct live {
	struct output output;
	const char *folder;
	bool quiet, colour;
	struct buf text;
	struct allowance routine, failures;
	struct table alike;
	struct quota alike_quota;
	uint64_t unshown, unshown_told_at, loss_warned_at;
};

static struct async_writer *writer;

static void write_message(const char *line, size_t size)
{
	async_writer_put(writer, line, size);
}

static bool spend(struct allowance *allowance, uint64_t time)
{
	const uint64_t cost = NS_PER_S / LINES_PER_SECOND;

	if (allowance->spent_until > time + BURST_LINES * cost)
		return false;
	allowance->spent_until = MAX(allowance->spent_until, time) + cost;
	return true;
}

static bool is_repetition(struct live *live, const struct event *event)
{
	const struct key key = {
		.numbers = { value_bool(&event->fields, "fatal") },
		.texts = { event->type, event->job, event_text(event, "caller"),
			   event_text(event, "class") ?: event_text(event, "reason") },
	};
	struct alike *alike = cache_get(&live->alike, &key, sizeof(*alike));

	if (event->mono_ns > alike->since + ALIKE_INTERVAL) {
		alike->since = event->mono_ns;
		alike->row.count = 0;
	}
	return ++alike->row.count > ALIKE_LINES;
}

/* The exit that a fatal error or MPI_Abort brings about, at the same line. */
static bool only_ends_failure(struct live *live, const struct event *event)
{
	const struct key key = { .numbers = { event->pid, true },
				 .texts = { event_text(event, "caller") } };
	struct alike *alike = cache_get(&live->alike, &key, sizeof(*alike));

	return alike->row.count++ && event_is(event, "process.exit");
}

static void warn_of_loss(struct live *live, const struct event *event)
{
	const char *where = event_text(event, "where");

	if (event_text(event, "message")) {
		log_warning("%s", event_text(event, "message"));
		return;
	}
	if (live->loss_warned_at && event->mono_ns < live->loss_warned_at + WARNING_INTERVAL)
		return;
	live->loss_warned_at = event->mono_ns;
	log_warning(
		"lost %ju %s", (uintmax_t)event_amount(event, "count"),
		!strcmp(where, "ring") ?
			"events: the ring buffer was full (raise --buffer-size)" :
		!strcmp(where, "disk") ?
			"events: the disk was full (make room, or give --max-size)" :
		!strcmp(where, "mappings") ?
			"notices of new mappings: some frames may lack names" :
			"events: too many threads or nested calls at once (trace fewer processes with -p or --cgroup)");
}

static void tell_unshown(struct live *live)
{
	if (live->unshown)
		buf_printf(&live->text, "accelsnoop: %ju more events are only in the recording\n",
			   (uintmax_t)live->unshown);
	live->unshown = 0;
}

static bool is_of_every_process(const char *type)
{
	return !strcmp(type, "process.start") || !strcmp(type, "process.exit");
}

static void put_summary(struct live *live, const struct event *end)
{
	struct buf *text = &live->text;
	size_t kinds = 0;

	buf_puts(text, "accelsnoop: ");
	value_for_each(total, value_get(&end->fields, "totals"))
		if (strchr(total->key, '.') && !is_of_every_process(total->key))
			buf_printf(text, "%s%ju %s", kinds++ ? ", " : "", (uintmax_t)total->number,
				   total->key);
	if (!kinds && event_amount(end, "processes"))
		buf_printf(
			text,
			"nothing was traced: a supported library was mapped, but no error, load or registration occurred");
	else if (!kinds)
		buf_printf(
			text,
			"nothing was traced: no supported library was mapped by the traced processes (see accelsnoop check)");
	if (event_amount(end, "lost"))
		buf_printf(text, "; %ju lost", (uintmax_t)event_amount(end, "lost"));
	buf_puts(text, "\naccelsnoop: the recording is in ");
	buf_put_printable(text, live->folder);
	buf_puts(text, kinds ? " (see accelsnoop report)\n" : "\n");
}

static void flush(struct output *output)
{
	struct live *live = container_of(output, struct live, output);

	if (live->unshown && now_ns() > live->unshown_told_at + NS_PER_S) {
		tell_unshown(live);
		live->unshown_told_at = now_ns();
	}
	if (live->text.size)
		async_writer_put(writer, live->text.data, live->text.size);
	live->text.size = 0;
}

static bool is_worth_a_line(struct live *live, const struct event *event)
{
	if (log_is_verbose)
		return !event_is(event, "start");
	if (event_level(event) != LEVEL_ROUTINE)
		return !only_ends_failure(live, event);
	if (event_is(event, "attach"))
		return value_first(value_get(&event->fields, "missing"));
	return event->about->is_noteworthy || event_is(event, "end");
}

static void write_event(struct output *output, const struct event *event)
{
	struct live *live = container_of(output, struct live, output);

	if (!event->pid && event_is(event, "lost")) {
		warn_of_loss(live, event);
	} else if (live->quiet || !is_worth_a_line(live, event)) {
		return;
	} else if (!event->pid && event_is(event, "end")) {
		tell_unshown(live);
		put_summary(live, event);
	} else if ((log_is_verbose || !is_repetition(live, event)) &&
		   spend(event_has_failed(event) ? &live->failures : &live->routine,
			 event->mono_ns)) {
		event_line_put(&live->text, event, live->colour);
	} else {
		live->unshown++;
	}
}

static int close_live(struct output *output)
{
	struct live *live = container_of(output, struct live, output);

	flush(output);
	log_redirect(NULL);
	async_writer_close(writer);
	table_clear(&live->alike);
	buf_free(&live->text);
	free(live);
	return 0;
}

struct output *live_open(const char *folder, bool quiet)
{
	struct live *live;

	writer = async_writer_open(STDERR_FILENO, BACKLOG);
	if (!writer)
		return NULL;
	log_redirect(write_message);
	live = xzalloc(sizeof(*live));
	live->output = (struct output){ .write = write_event, .flush = flush, .close = close_live };
	live->alike.quota = &live->alike_quota;
	live->folder = folder;
	live->quiet = quiet;
	live->colour = isatty(STDERR_FILENO) && !getenv("NO_COLOR");
	return &live->output;
}
