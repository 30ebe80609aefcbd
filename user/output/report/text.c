// SPDX-License-Identifier: BSD-2-Clause
/* The outline of the text report, and its closing account of what may be missing. */
#include "output/report/page.h"
#include "output/report/text.h"

#define ROWS 3
#define LOSSES 6

static void put_loss(struct page *page, const struct value *loss)
{
	static const char *const causes[][2] = {
		{ "ring", ": the ring buffer was full; raise --buffer-size" },
		{ "state", ": a table in the kernel was full" },
		{ "mappings", ": notices of forks and mappings; some frames may lack names" },
		{ "disk", ": the recording could not be written" },
		{ "rotation", ": the oldest were removed; raise --max-size" },
		{ "stdout", ": the reader of --json fell behind" },
	};
	struct phrase where = name_of(loss, "where");
	const char *cause = "";

	if (value_string(loss, "message")) {
		page_line(page, "    %llu x %s: %s", number_of(loss, "count"), where.text,
			  value_string(loss, "message"));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (!strcmp(where.text, causes[i][0]))
			cause = causes[i][1];
	page_line(page, "    %llu lost (%s%s)", number_of(loss, "count"), where.text, cause);
}

static void put_missing(struct page *page, const struct value *entry)
{
	page_line(page, "    %s: %s", name_of(entry, "library").text,
		  value_string(entry, "missing"));
}

static void put_late(struct page *page, const struct value *entry)
{
	page_line(page, "    %s", name_of(entry, "library").text);
}

static void put_degraded(struct page *page, const struct value *entry)
{
	page_line(page, "    %s", value_string(entry, "limit"));
}

static void put_unfinished(struct page *page, const struct value *entry)
{
	page_line(page, "    %s on %s", count_of(entry, "count", "run").text,
		  name_of(entry, "host").text);
}

static void put_gaps(struct page *page, const struct value *summary)
{
	static const struct {
		const char *key, *title;
		size_t limit;
		void (*put_item)(struct page *page, const struct value *item);
	} lists[] = {
		{ "losses", "Lost, or given up on", LOSSES, put_loss },
		{ "missing_probes", "Missing probes (see accelsnoop check)", ROWS, put_missing },
		{ "late_libraries", "Attached late, so first calls may be absent (use --lib)", ROWS,
		  put_late },
		{ "degraded", "Limits of the kernel", ROWS, put_degraded },
		{ "unfinished_runs", "No end event, as the collector was killed or still runs",
		  ROWS, put_unfinished },
	};

	if (value_bool(summary, "complete")) {
		buf_puts(page->out, "\nNo events were lost and no probes were missing.\n");
		return;
	}
	buf_puts(page->out, "\nThis may not be the whole story:\n");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct value *list = value_get(summary, lists[i].key);
		const struct value *mattered = value_get(value_first(list), "mattered");

		/* Those that mattered come first. */
		if (!mattered || mattered->number)
			page_list(page, lists[i].title, list, lists[i].limit, lists[i].put_item);
	}
	if (number_of(summary, "runs_without_start"))
		page_line(page, "  The beginning of %s is not among these files.",
			  count_of(summary, "runs_without_start", "run").text);
	if (number_of(summary, "missing_stacks"))
		page_line(page, "  The stack of %s could not be had.",
			  count_of(summary, "missing_stacks", "thread").text);
	if (number_of(summary, "bad_lines"))
		page_line(page, "  %s could not be read.",
			  count_of(summary, "bad_lines", "line").text);
	if (value_bool(summary, "truncated"))
		page_line(page, "  The lists ran past the report's memory limit; the totals of "
				"events are exact. Report on fewer recordings at a time.");
}

static void put_failure(struct page *page, const struct value *site)
{
	page_line(page, "    %llu x %s%s: %s", number_of(site, "count"), name_of(site, "type").text,
		  ranks_of(", ", site, "ranks").text, value_string(site, "message"));
}

static void put_unknown(struct page *page, const struct value *type)
{
	page_line(page, "    %llu x %s", number_of(type, "count"), name_of(type, "type").text);
}

static void put_other_events(struct page *page, const struct value *summary)
{
	const struct value *failures = value_get(summary, "other_failures");
	const struct value *unknown = value_get(summary, "unknown_types");

	if (value_first(failures) || value_first(unknown))
		buf_puts(page->out, "\nOther events:\n");
	page_list(page, "Failures and warnings", failures, LOSSES, put_failure);
	page_list(page, "Of types that this version does not know", unknown, ROWS, put_unknown);
}

void report_put_gaps(struct buf *out, const struct value *summary)
{
	put_gaps(&(struct page){ out, true }, summary);
}

void report_put_text(struct buf *out, const struct value *summary, bool all)
{
	struct page page = { out, all };
	size_t heading;

	page_line(
		&page, "%s from %s: %s in %s%s", count_of(summary, "recordings", "recording").text,
		count_of(summary, "hosts", "host").text, count_of(summary, "events", "event").text,
		duration_of(summary, "duration_ns").text,
		optional(" from ", summary, "time", "").text);
	heading = out->size;
	page_put_jobs(&page, summary);
	page_put_hsa(&page, value_get(summary, "hsa"));
	page_put_adump(&page, value_get(summary, "adump"));
	put_other_events(&page, summary);
	if (out->size == heading)
		page_line(&page, "No MPI job, HSA call or adump hook was seen%s.",
			  number_of(summary, "libraries") ? "" : ", and no library was attached");
	put_gaps(&page, summary);
}
