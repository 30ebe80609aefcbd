// SPDX-License-Identifier: BSD-2-Clause
#include "output/report/closing.h"

#include "analysis/summary.h"
#include "base/async_writer.h"
#include "output/report/page.h"

struct closing {
	struct output output;
	struct summary *summary;
	int (*print)(struct page *page, const struct value *report);
	bool all;
};

static void write_event(struct output *output, const struct event *event)
{
	summary_add(container_of(output, struct closing, output)->summary, event);
}

static int close_and_print(struct output *output)
{
	struct closing *closing = container_of(output, struct closing, output);
	struct event *report = event_new("report");
	struct buf text = {};
	int err;

	summary_end_recording(closing->summary);
	summary_finish(closing->summary, 0, &report->fields);
	err = closing->print(&(struct page){ &text, closing->all }, &report->fields);
	buf_free(&text);
	event_free(report);
	free(closing);
	return err;
}

/* A reader of standard error that has stopped must not keep the collector from ending. */
static int print_verdicts(struct page *page, const struct value *report)
{
	struct async_writer *writer;

	page_put_verdicts(page, report);
	writer = page->out->size ? async_writer_open(STDERR_FILENO, 2 * page->out->size) : NULL;
	if (writer) {
		async_writer_put(writer, page->out->data, page->out->size);
		async_writer_close(writer);
	}
	return 0;
}

static int print_stacks(struct page *page, const struct value *report)
{
	int err;

	page_put_all_stacks(page, report);
	err = write_all(STDOUT_FILENO, page->out->data, page->out->size);
	if (err)
		log_error("cannot write to standard output: %s", strerror(-err));
	return err;
}

static struct output *open_with(int (*print)(struct page *page, const struct value *report),
				bool all)
{
	struct closing *closing = xzalloc(sizeof(*closing));

	closing->output = (struct output){ .write = write_event, .close = close_and_print };
	closing->summary = summary_new();
	closing->print = print;
	closing->all = all;
	return &closing->output;
}

struct output *closing_verdict_open(void)
{
	return open_with(print_verdicts, false);
}

struct output *closing_stacks_open(bool all)
{
	return open_with(print_stacks, all);
}
