// SPDX-License-Identifier: BSD-2-Clause
/* adump's event types, and their metrics. */
#include "runtime/runtime.h"

static void name_result(const struct event *event, struct metric_sample *sample)
{
	sample->labels[1] = value_int(&event->fields, "result", 0) ? "refused" : "ok";
}

static const struct metric_type registrations = {
	.name = "adump_registrations_total",
	.help = "Registrations of adump callbacks.",
	.labels = { "function", "result" },
	.adjust = name_result,
};

static const struct metric_type exceptions = {
	.name = "adump_exceptions_total",
	.help = "Device exceptions that reached adump.",
};

const struct event_type adump_event_types[] = {
	{
		.name = "adump.register",
		.wording = "{|function|}{ for |tensor_type|}{ for module |module_id|}{: |callback|}"
			   "{ = |result|}{, replacing |previous|}{ at |caller|}",
		.metrics = METRICS(&registrations),
		.is_noteworthy = true,
	},
	{
		.name = "adump.callback",
		.wording = "{|callback|}{ for device |device|}{, |size| bytes}",
		.place = "callback",
	},
	{
		.name = "adump.exception",
		.wording =
			"{device |device|}{ stream |stream|}{ task |task|}{: code |code|}{ (|reason|)}"
			"{ at |caller|}",
		.level = LEVEL_FAILURE,
		.metrics = METRICS(&exceptions),
		.verdict = "npu_exception",
		.headline = "had an NPU exception{ with code |code|}{ (|reason|)}{ in task |task|}"
			    "{ of stream |stream|}{ on device |device|}",
	},
	{},
};
