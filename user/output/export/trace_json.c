// SPDX-License-Identifier: BSD-2-Clause
/* Trace Event JSON, which Perfetto opens: a track for each process, calls as spans, and marks. */
#include <inttypes.h>

#include "event/json.h"
#include "event/meaning.h"
#include "event/wording.h"
#include "output/export/export.h"
#include "base/table.h"

/* Added to the ids of a process whose PID an earlier one had. No real PID is as large. */
#define PID_LIMIT (1LL << 22)

/* Keyed by PID. The count is the number of processes that have had it. */
struct track {
	struct row row;
	int rank;
	uint64_t end_ns; /* 0 while the process lives */
};

struct trace {
	struct output output;
	FILE *file;
	bool is_joined;
	struct table tracks;
	struct quota quota;
	struct buf text;
};

static void put_microseconds(struct buf *out, const char *key, uint64_t ns)
{
	buf_printf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void put_track_name(struct trace *trace, const struct event *event, long long pid)
{
	struct buf *out = &trace->text;
	const char *comm = event->comm ?: "unknown";
	__auto_free char *name = event->rank == RANK_UNKNOWN ?
					 xstring(comm) :
					 xformat("rank %d (%s)", event->rank, comm);
	__auto_free char *name_with_host = xformat("%s on %s", name, event->host);

	buf_printf(
		out,
		",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%lld,\"args\":{\"name\":", pid);
	buf_put_json_string(out, trace->is_joined ? name_with_host : name);
	buf_puts(out, "}}");
	if (event->rank != RANK_UNKNOWN)
		buf_printf(out,
			   ",\n{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%lld,"
			   "\"args\":{\"sort_index\":%d}}",
			   pid, event->rank);
}

static bool may_follow_exit(const struct event *event)
{
	return event->about->may_follow_exit || event_is_storm_count(event);
}

/* Names the event's track if it is new, and returns what to add to the event's ids. */
static long long open_track(struct trace *trace, const struct event *event)
{
	const struct key key = { .numbers = { event->pid } };
	struct track *track = cache_get(&trace->tracks, &key, sizeof(*track));
	bool reused = track->end_ns && event->mono_ns > track->end_ns && !may_follow_exit(event);

	if (!track->row.count || reused ||
	    (event->rank != RANK_UNKNOWN && track->rank != event->rank)) {
		/* A rank that only now becomes known renames the track that is there. */
		track->row.count += !track->row.count || reused || track->rank != RANK_UNKNOWN;
		track->rank = event->rank;
		track->end_ns = 0;
		put_track_name(trace, event,
			       event->pid + (long long)(track->row.count - 1) * PID_LIMIT);
	}
	if (event_is(event, "process.exit"))
		track->end_ns = event->mono_ns;
	return (long long)(track->row.count - 1) * PID_LIMIT;
}

static void put_name(struct buf *out, const struct event *event)
{
	const char *function = event_text(event, "function");
	__auto_free char *label = wording_label(event);
	const char *detail = label ?: function ? event_text(event, "class") : NULL;
	__auto_free char *error =
		detail ? xformat("%s: %s", function ?: event->type, detail) : NULL;

	buf_puts(out, ",\n{\"name\":");
	buf_put_json_string(out, error ?: function ?: event->type);
	buf_puts(out, ",\"cat\":");
	buf_put_json_string(out, event->type);
}

static void trace_write(struct output *output, const struct event *event)
{
	struct trace *trace = container_of(output, struct trace, output);
	struct buf *out = &trace->text;
	long long shift;

	if (event->about->is_off_timeline)
		return;
	out->size = 0;
	shift = event->pid ? open_track(trace, event) : 0;
	put_name(out, event);
	buf_printf(out, ",\"pid\":%lld,\"tid\":%lld", event->pid + shift, event->tid + shift);
	if (event->about->is_call) {
		uint64_t duration = MIN(event_amount(event, "duration_ns"), event->mono_ns);

		buf_puts(out, ",\"ph\":\"X\"");
		put_microseconds(out, "ts", event->mono_ns - duration);
		put_microseconds(out, "dur", duration);
	} else {
		buf_puts(out, ",\"ph\":\"i\",\"s\":\"t\"");
		put_microseconds(out, "ts", event->mono_ns);
	}
	buf_puts(out, ",\"args\":");
	json_put_value(out, &event->fields);
	buf_putc(out, '}');
	fwrite(out->data, 1, out->size, trace->file);
}

static int trace_close(struct output *output)
{
	struct trace *trace = container_of(output, struct trace, output);

	fputs("\n]}\n", trace->file);
	table_clear(&trace->tracks);
	buf_free(&trace->text);
	free(trace);
	return 0;
}

struct output *trace_json_open(const struct export_target *target)
{
	struct trace *trace = xzalloc(sizeof(*trace));

	trace->output = (struct output){ .write = trace_write, .close = trace_close };
	trace->file = target->file;
	trace->is_joined = target->is_joined;
	trace->tracks.quota = &trace->quota;
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
	      "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"accelsnoop\"}}",
	      trace->file);
	buf_puts(target->advice, "Open the file in Perfetto or chrome://tracing.\n");
	return &trace->output;
}
