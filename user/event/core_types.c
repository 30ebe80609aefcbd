// SPDX-License-Identifier: BSD-2-Clause
/* The events that the tracer itself makes. */
#include "event/meaning.h"

static const struct metric_type lost = {
	.name = "lost_events_total",
	.help = "Events that the collector lost, and other things that it gave up on.",
	.labels = { "where" },
	.amount = "count",
};

static void count_library(const struct event *event, struct metric_sample *sample)
{
	sample->amount = event_is(event, "attach") ? 1 : -1;
}

static const struct metric_type libraries = {
	.name = "attached_libraries",
	.kind = METRIC_GAUGE,
	.help = "Libraries that carry probes now.",
	.labels = { "runtime" },
	.adjust = count_library,
};

static void count_missing(const struct event *event, struct metric_sample *sample)
{
	int64_t count = 0;

	value_for_each(probe, value_get(&event->fields, "missing"))
		count++;
	sample->amount = event_is(event, "attach") ? count : -count;
}

static const struct metric_type missing_probes = {
	.name = "missing_probes",
	.kind = METRIC_GAUGE,
	.help = "Probes that could not be placed in the attached libraries.",
	.labels = { "runtime" },
	.adjust = count_missing,
};

const struct event_type core_event_types[] = {
	{ .name = "start", .retention = KEEP_LONGEST },
	{ .name = "end", .retention = KEEP_LONGEST },
	{
		.name = "attach",
		.wording = "{|product|} in {|library|}{ (late)|late|}{; missing |missing|}",
		.retention = KEEP_LONGER,
		.metrics = METRICS(&libraries, &missing_probes),
	},
	{
		.name = "detach",
		.wording = "{|library|} ({|cause|})",
		.retention = KEEP_LONGER,
		.metrics = METRICS(&libraries, &missing_probes),
	},
	{ .name = "lost", .retention = KEEP_LONGEST, .metrics = METRICS(&lost) },
	{
		.name = "process.start",
		.wording = "{|command|}{ (already running)|existing|}",
		.retention = KEEP_LONGER,
	},
	{
		.name = "process.crash",
		.wording =
			"{|signal|}{ (|code|)}{ on address |address|}{ at |caller|}{: |message|}",
		.level = LEVEL_FAILURE,
	},
	{
		.name = "process.exit",
		.wording = "{status |exit_code|}{|signal|}{, out of memory|oom|}{ at |caller|}",
		.retention = KEEP_LONGER,
	},
	{
		.name = "process.stack",
		.wording =
			"{|state|}{ in |function|}{ with rank |peer|}{ at |caller|}{: |missing|}",
		.retention = KEEP_LONGER,
	},
	{
		.name = "python.exception",
		.wording = "{|exception|}{ at |caller|}{: |message|}",
		.level = LEVEL_FAILURE,
	},
	{
		.name = "job.stall",
		.wording = "no progress for {|stalled_ns|}{ in |function|}{ at |caller|}",
		.level = LEVEL_WARNING,
	},
	{ .name = "job.stall_end", .wording = "ended by {|cause|}", .level = LEVEL_WARNING },
	{},
};
