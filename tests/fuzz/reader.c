// SPDX-License-Identifier: BSD-2-Clause
/* Any bytes as an events.jsonl, through the reader, the report and every export. */
#include <sys/mman.h>

#include "analysis/summary.h"
#include "output/export/export.h"
#include "output/report/text.h"
#include "runtime/runtimes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void stay_silent(const char *line __maybe_unused, size_t size __maybe_unused)
{
}

static void report(char *path)
{
	struct reader *reader = reader_open(&path, 1);
	struct event *summary = event_new("report");
	struct buf text = {};

	summary_read(reader, &summary->fields);
	report_put_text(&text, &summary->fields, false);
	if (memchr(text.data, '\033', text.size))
		abort();
	reader_close(reader);
	event_free(summary);
	buf_free(&text);
}

static void export(char *path, struct output *(*open_output)(const struct export_target *target))
{
	struct buf advice = {};
	const struct export_target target = { fopen("/dev/null", "we"), "out", "/nonexistent",
					      &advice };
	struct reader *reader = reader_open(&path, 1);
	struct output *output = open_output(&target);
	const struct event *event;

	while ((event = reader_next(reader)))
		output->write(output, event);
	output->close(output);
	reader_close(reader);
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
