/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the analysis a few JSON lines, and yields its report. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/summary.h"
#include "base/text.h"
#include "event/parse.h"
#include "runtime/runtimes.h"

/*
 * A line is "HOST RANK SECONDS TYPE FIELDS", where the fields are JSON with ' for ". The PID is 100
 * plus the rank and the job is "j", unless the fields say otherwise. Each host has a recording.
 */
#define STORY(...) ((const char *const[]){ __VA_ARGS__, NULL })

static inline void tell_line(struct summary *summary, const char *line)
{
	char host, type[32], *rest;
	struct buf json = {};
	const char *problem;
	struct event *event;
	double seconds;
	int rank, length;

	assert_int_equal(sscanf(line, "%c %d %lf %31s %n", &host, &rank, &seconds, type, &length),
			 4);
	buf_printf(&json, "{'type':'%s','host':'%c','mono_ns':%.0f,'comm':'app'", type, host,
		   seconds * NS_PER_S);
	if (rank >= 0)
		buf_printf(&json, ",'rank':%d", rank);
	if (!strstr(line, ",'pid':") && strchr(type, '.'))
		buf_printf(&json, ",'pid':%d,'tid':%d", 100 + rank, 100 + rank);
	if (!strstr(line, "'job':") && rank >= 0)
		buf_puts(&json, ",'job':'j'");
	buf_printf(&json, "%s%s}", line[length] && line[length] != ',' ? "," : "", line + length);
	for (rest = buf_string(&json); (rest = strchr(rest, '\''));)
		*rest = '"';
	event = event_parse(json.data, json.size, &problem);
	if (!event)
		fail_msg("%s: %s", json.data, problem);
	summary_add(summary, event);
	event_free(event);
	buf_free(&json);
}

static inline struct event *tell(const char *const *lines)
{
	struct summary *summary = summary_new();
	struct event *report = event_new("report");

	runtimes_plug_in();
	for (int host = 'a'; host <= 'c'; host++) {
		for (const char *const *line = lines; *line; line++)
			if (**line == host)
				tell_line(summary, *line);
		summary_end_recording(summary);
	}
	summary_finish(summary, 0, &report->fields);
	return report;
}

/* Holds the first job to "KIND RANKS SUSPECTS", with - for none, and to words of its summary. */
static inline void expect_verdict(const char *const *lines, const char *expected, const char *words)
{
	struct event *report = tell(lines);
	const struct value *job = value_first(value_get(&report->fields, "jobs"));
	const struct value *verdict = value_get(job, "verdict");
	const char *summary = value_string(verdict, "summary") ?: "";
	__auto_free char *found = xformat("%s %s %s", value_string(verdict, "kind") ?: "-",
					  value_string(verdict, "ranks") ?: "-",
					  value_string(verdict, "suspects") ?: "-");

	if (strcmp(found, expected) != 0 || !strstr(summary, words))
		fail_msg("expected %s with \"%s\", not %s: %s", expected, words, found, summary);
	assert_int_equal(!value_get(job, "first_failure"), !value_get(verdict, "ranks"));
	event_free(report);
}

#define VERDICT(name, expected, words, ...)                          \
	static void name(void **state __maybe_unused)                \
	{                                                            \
		expect_verdict(STORY(__VA_ARGS__), expected, words); \
	}
