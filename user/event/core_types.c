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

static void name_signal(const struct event *event, struct metric_sample *sample)
{
	sample->labels[0] = sigabbrev_np((int)value_int(&event->fields, "signal", 0));
}

static const struct metric_type crashes = {
	.name = "crashes_total",
	.help = "Processes that a fault or an abort() ended.",
	.labels = { "signal" },
	.adjust = name_signal,
};

static const struct metric_type failed_exits = {
	.name = "failed_exits_total",
	.help = "Processes that ended badly, but for crashes and the victims of a launcher.",
	.only_if = "failed",
};

static const struct metric_type oom_kills = {
	.name = "oom_kills_total",
	.help = "Processes that the kernel killed for lack of memory.",
	.only_if = "oom",
};

static const struct metric_type exceptions = {
	.name = "python_exceptions_total",
	.help = "Python exceptions that nothing caught.",
};

static const struct metric_type stalls = {
	.name = "stalls_total",
	.help = "Times that a job made no progress for --stall.",
};

static void count_stall(const struct event *event, struct metric_sample *sample)
{
	sample->amount = event_is(event, "job.stall") ? 1 : -1;
}

static const struct metric_type stalled_jobs = {
	.name = "stalled_jobs",
	.kind = METRIC_GAUGE,
	.help = "Jobs that have made no progress for --stall, and have not moved on since.",
	.adjust = count_stall,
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
		.metrics = METRICS(&crashes),
		.label = "{|signal|}",
	},
	{
		.name = "process.exit",
		.wording = "{status |exit_code|}{|signal|}{, out of memory|oom|}{ at |caller|}",
		.retention = KEEP_LONGER,
		.metrics = METRICS(&failed_exits, &oom_kills),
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
		.metrics = METRICS(&exceptions),
		.label = "{|exception|}",
	},
	{
		.name = "job.stall",
		.wording = "has not returned{ from |function|}{ at |caller|} for {|stalled_ns|}, "
			   "and no other rank here has moved on",
		.level = LEVEL_WARNING,
		.metrics = METRICS(&stalls, &stalled_jobs),
	},
	{
		.name = "job.stall_end",
		.wording = "the stall has ended{ by |cause|}",
		.level = LEVEL_WARNING,
		.metrics = METRICS(&stalled_jobs),
	},
	{},
};
