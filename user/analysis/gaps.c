// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/gaps.h"

#include "base/text.h"
#include "event/meaning.h"

/* A library that lacks probes. */
struct doubt {
	struct row row;
	bool is_open, mattered;
};

void gaps_init(struct gaps *gaps)
{
	gaps->lost.quota = gaps->missing_probes.quota = gaps->degraded.quota = &gaps->quota;
	gaps->late_libraries.quota = gaps->unfinished.quota = &gaps->quota;
}

static void count_text(struct table *table, const char *text, uint64_t amount)
{
	table_count(table, &(struct key){ .texts = { text } }, amount);
}

/* @end is NULL for a run that has none. */
static void close_run(struct gaps *gaps, const struct event *end)
{
	/* Libraries get their probes at the start, whether or not anything is going to use them. */
	bool is_unused = end && !value_int(&end->fields, "processes", 1);

	vec_for_each(doubt, &gaps->doubts) {
		(*doubt)->mattered |= !is_unused;
		(*doubt)->is_open = false;
	}
	/* The `lost` events themselves may be gone. */
	if (end && event_amount(end, "lost") > gaps->lost_in_run) {
		count_text(&gaps->lost, "unknown", event_amount(end, "lost") - gaps->lost_in_run);
		gaps->lost_events += event_amount(end, "lost") - gaps->lost_in_run;
	}
	if (!end && gaps->open_run)
		count_text(&gaps->unfinished, gaps->open_run, 1);
	gaps->doubts.count = gaps->lost_in_run = 0;
	gaps->open_run = NULL;
}

void gaps_flush(struct gaps *gaps)
{
	close_run(gaps, NULL);
}

static void add_doubt(struct gaps *gaps, const char *library, const char *probes)
{
	const struct key key = { .texts = { library, probes } };
	struct doubt *doubt = table_get(&gaps->missing_probes, &key, sizeof(*doubt));

	if (!doubt)
		return;
	doubt->row.count++;
	if (!doubt->is_open)
		*vec_add(&gaps->doubts) = doubt;
	doubt->is_open = true;
}

static void add_library(struct gaps *gaps, const struct event *attach)
{
	const char *library = event_text(attach, "library");
	struct buf names = {};

	gaps->libraries++;
	if (value_bool(&attach->fields, "late"))
		count_text(&gaps->late_libraries, library, 1);
	value_for_each(name, value_get(&attach->fields, "missing"))
		if (name->kind == VALUE_STRING)
			buf_printf(&names, "%s%s", names.size ? ", " : "", name->string);
	if (names.size)
		add_doubt(gaps, library, buf_string(&names));
	buf_free(&names);
}

static void add_loss(struct gaps *gaps, const struct event *loss)
{
	const char *where = event_text(loss, "where") ?: "unknown";
	uint64_t count = event_amount(loss, "count");

	table_count(&gaps->lost, &(struct key){ .texts = { where, event_text(loss, "message") } },
		    count);
	gaps->lost_in_run += count;
	if (strcmp(where, "mappings") != 0)
		gaps->lost_events += count;
}

void gaps_add(struct gaps *gaps, const struct event *event, const char *host)
{
	if (event_is(event, "start")) {
		close_run(gaps, NULL);
		value_for_each(sentence, value_get(&event->fields, "degraded"))
			if (sentence->kind == VALUE_STRING)
				count_text(&gaps->degraded, sentence->string, 1);
	} else if (!gaps->open_run && !event_is(event, "lost")) {
		gaps->runs_without_start++;
	} else if (!gaps->open_run) {
		/* Rotation and a slow reader may tell of a loss outside any run. */
		add_loss(gaps, event);
		return;
	}
	gaps->open_run = host;
	if (event_is(event, "end"))
		close_run(gaps, event);
	else if (event_is(event, "attach"))
		add_library(gaps, event);
	else if (event_is(event, "lost"))
		add_loss(gaps, event);
	gaps->missing_stacks += event_is(event, "process.stack") && event_text(event, "missing");
}

static struct value *add_entry(struct value *list, const struct row *row, const char *first,
			       const char *second)
{
	struct value *entry = value_add_object(list, NULL);

	value_add_string(entry, first, row->key.texts[0]);
	value_add_string(entry, second, row->key.texts[1]);
	value_add_uint(entry, "count", row->count);
	return entry;
}

/* Both return whether they hold a gap. */
static bool describe(struct table *table, struct value *list, const char *first, const char *second)
{
	table_sort(table, NULL);
	table_for_listed(const struct row, row, table)
		add_entry(list, row, first, second);
	return table->rows;
}

static uint64_t has_mattered(const void *doubt)
{
	return ((const struct doubt *)doubt)->mattered;
}

static bool describe_doubts(struct table *table, struct value *list)
{
	table_sort(table, has_mattered);
	table_for_listed(const struct doubt, doubt, table)
		value_add_bool(add_entry(list, &doubt->row, "library", "missing"), "mattered",
			       doubt->mattered);
	return table->rows && has_mattered(table->rows);
}

bool gaps_describe(struct gaps *gaps, struct value *report)
{
	bool has_gap = gaps->missing_stacks || gaps->runs_without_start;

	value_add_uint(report, "libraries", gaps->libraries);
	value_add_uint(report, "lost", gaps->lost_events);
	has_gap |= describe(&gaps->lost, value_add_array(report, "losses"), "where", "message");
	has_gap |=
		describe_doubts(&gaps->missing_probes, value_add_array(report, "missing_probes"));
	has_gap |= describe(&gaps->late_libraries, value_add_array(report, "late_libraries"),
			    "library", NULL);
	has_gap |= describe(&gaps->degraded, value_add_array(report, "degraded"), "limit", NULL);
	has_gap |= describe(&gaps->unfinished, value_add_array(report, "unfinished_runs"), "host",
			    NULL);
	value_add_uint(report, "runs_without_start", gaps->runs_without_start);
	value_add_uint(report, "missing_stacks", gaps->missing_stacks);
	return !has_gap;
}

void gaps_free(struct gaps *gaps)
{
	free(gaps->doubts.items);
	table_clear(&gaps->lost);
	table_clear(&gaps->missing_probes);
	table_clear(&gaps->degraded);
	table_clear(&gaps->late_libraries);
	table_clear(&gaps->unfinished);
}
