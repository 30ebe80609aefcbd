// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/gaps.h"

#include "base/text.h"
#include "event/meaning.h"

void gaps_init(struct gaps *gaps)
{
	gaps->lost.quota = gaps->missing_probes.quota = gaps->degraded.quota = &gaps->quota;
	gaps->late_libraries.quota = gaps->unfinished.quota = &gaps->quota;
}

static void count_text(struct table *table, const char *text, uint64_t amount)
{
	table_count(table, &(struct key){ .texts = { text } }, amount);
}

void gaps_flush(struct gaps *gaps)
{
	if (gaps->open_run)
		count_text(&gaps->unfinished, gaps->open_run, 1);
	gaps->open_run = NULL;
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
		table_count(&gaps->missing_probes,
			    &(struct key){ .texts = { library, buf_string(&names) } }, 1);
	buf_free(&names);
}

void gaps_add(struct gaps *gaps, const struct event *event, const char *host)
{
	if (event->pid) {
		/* Rotation may have removed the `start`. */
		gaps->open_run = host;
	} else if (event_is(event, "start")) {
		gaps_flush(gaps);
		gaps->open_run = host;
		value_for_each(sentence, value_get(&event->fields, "degraded"))
			if (sentence->kind == VALUE_STRING)
				count_text(&gaps->degraded, sentence->string, 1);
	} else if (event_is(event, "end")) {
		gaps->open_run = NULL;
	} else if (event_is(event, "attach")) {
		add_library(gaps, event);
	}
	if (event_is(event, "lost")) {
		const char *where = event_text(event, "where") ?: "unknown";

		count_text(&gaps->lost, where, event_amount(event, "count"));
		if (strcmp(where, "mappings") != 0)
			gaps->lost_events += event_amount(event, "count");
	}
}

static void describe(struct table *table, struct value *list, const char *first, const char *second)
{
	table_sort(table, NULL);
	table_for_listed(const struct row, row, table) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, first, row->key.texts[0]);
		value_add_string(entry, second, row->key.texts[1]);
		value_add_uint(entry, "count", row->count);
	}
}

void gaps_describe(struct gaps *gaps, struct value *report)
{
	value_add_uint(report, "libraries", gaps->libraries);
	value_add_uint(report, "lost", gaps->lost_events);
	describe(&gaps->lost, value_add_array(report, "losses"), "where", NULL);
	describe(&gaps->missing_probes, value_add_array(report, "missing_probes"), "library",
		 "missing");
	describe(&gaps->late_libraries, value_add_array(report, "late_libraries"), "library", NULL);
	describe(&gaps->degraded, value_add_array(report, "degraded"), "limit", NULL);
	describe(&gaps->unfinished, value_add_array(report, "unfinished_runs"), "host", NULL);
}

void gaps_free(struct gaps *gaps)
{
	table_clear(&gaps->lost);
	table_clear(&gaps->missing_probes);
	table_clear(&gaps->degraded);
	table_clear(&gaps->late_libraries);
	table_clear(&gaps->unfinished);
}
