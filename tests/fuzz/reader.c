// SPDX-License-Identifier: BSD-2-Clause
/* Any bytes as a file of events or an archive, through the reader, the report and every export. */
#include <sys/mman.h>

#include "analysis/selection.h"
#include "analysis/summary.h"
#include "output/export/export.h"
#include "output/export/timeline.h"
#include "output/html/html.h"
#include "output/report/text.h"
#include "runtime/runtimes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void stay_silent(const char *line __maybe_unused, size_t size __maybe_unused)
{
}

static void report(char *path)
{
	struct reader *reader = reader_open(&path, 1, 2);
	struct selection *selection = selection_new(&(struct selection_terms){ .job = "7" });
	struct summary *summary = summary_new();
	struct event *tree = event_new("report");
	const struct event *event;
	struct buf text = {};

	while (reader && (event = reader_next(reader)))
		selection_survey(selection, event, 0);
	summary_keep_journal(summary);
	selection_decide(selection, &text);
	while (reader && (event = reader_next(reader))) {
		selection_filter(selection, event);
		summary_add(summary, event);
	}
	summary_end_recording(summary);
	summary_finish(summary, 0, &tree->fields);
	text.size = 0;
	report_put_text(&text, &tree->fields, false);
	if (memchr(text.data, '\033', text.size))
		abort();
	report_put_html(&text, &tree->fields);
	if (reader)
		reader_close(reader);
	selection_free(selection);
	event_free(tree);
	buf_free(&text);
}

static void export(char *path, struct output *(*open_output)(const struct export_target *target))
{
	struct buf advice = {};
	struct export_target target = { NULL, "/nonexistent/out", reader_open(&path, 1, 2),
					.advice = &advice };
	struct timeline timeline = {};
	const struct event *event;
	struct output *output;

	if (!target.reader)
		return;
	while ((event = reader_next(target.reader)))
		timeline_survey(&timeline, event);
	target.file = fopen("/dev/null", "we");
	output = open_output(&target);
	while ((event = reader_next(target.reader)))
		output->write(output, timeline_place(&timeline, event));
	output->close(output);
	reader_close(target.reader);
	timeline_free(&timeline);
	fclose(target.file);
	buf_free(&advice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__auto_close int fd = memfd_create("events", MFD_CLOEXEC);
	__auto_free char *path = xformat("/proc/self/fd/%d", fd);

	if (write_all(fd, data, size))
		abort();
	runtimes_plug_in();
	log_redirect(stay_silent);
	report(path);
	export(path, perf_open);
	export(path, folded_open);
	export(path, trace_json_open);
	return 0;
}
