// SPDX-License-Identifier: BSD-2-Clause
/* The event types of HSA and HIP, and their metrics. */
#include "runtime/hsa/hsa.h"

static const struct metric_type calls = {
	.name = "hsa_calls_total",
	.help = "Calls of the HSA loader.",
	.labels = { "function", "status" },
};

static const struct metric_type call_duration = {
	.name = "hsa_call_duration_seconds",
	.kind = METRIC_HISTOGRAM,
	.help = "Duration of calls of the HSA loader.",
	.labels = { "function" },
	.amount = "duration_ns",
};

static const struct metric_type failed_loads = {
	.name = "hsa_failed_loads_total",
	.help = "GPU code objects that HSA or HIP refused.",
	.only_if = "load_failed",
};

static const struct metric_type objects = {
	.name = "hsa_code_objects_loaded_total",
	.help = "GPU code objects loaded.",
};

static const struct metric_type bytes = {
	.name = "hsa_loaded_bytes_total",
	.help = "Bytes of GPU code objects loaded.",
	.amount = "size",
};

static const struct metric_type load_duration = {
	.name = "hsa_load_duration_seconds",
	.kind = METRIC_HISTOGRAM,
	.help = "Time taken to load a GPU code object.",
	.amount = "duration_ns",
};

static const struct metric_type faults = {
	.name = "hsa_faults_total",
	.help = "Memory faults, queue aborts and resets of GPUs.",
	.labels = { "kind" },
};

static const struct metric_type hip_errors = {
	.name = "hip_errors_total",
	.help = "Errors of HIP that a program turned into text.",
	.labels = { "status" },
};

/* The first release recorded a call of HIP only where it had refused a module. */
static void upgrade_call(struct event *call)
{
	const char *status = event_text(call, "status");

	if (!status || value_get(&call->fields, "failed") ||
	    !strcmp(status, "HSA_STATUS_SUCCESS") || !strcmp(status, "HSA_STATUS_INFO_BREAK"))
		return;
	event_mark_failed(call);
	if (starts_with(status, "hipError") ||
	    starts_with(event_text(call, "function") ?: "", "hsa_executable_load_"))
		value_add_bool(&call->fields, "load_failed", true);
}

const struct event_type hsa_event_types[] = {
	{
		.name = "hsa.call",
		.wording = "{|function|}{ = |status|}{ in |duration_ns|}{ at |caller|}{: |reason|}",
		.metrics = METRICS(&calls, &call_duration, &failed_loads),
		.verdict = "gpu_code",
		.verdict_only_if = "load_failed",
		.headline = "could not load GPU code{ at |caller|}{ (|status|)}{: |reason|}",
		.is_call = true,
		.upgrade = upgrade_call,
	},
	{
		.name = "hsa.load",
		.wording = "{|uri|}{ for |target|}{ at |base|}{, kernels: |kernels|}"
			   "{ (loaded earlier)|existing|}{, from |caller|}",
		.retention = KEEP_LONGER,
		.metrics = METRICS(&objects, &bytes, &load_duration),
	},
	{
		.name = "hsa.kernel",
		.wording =
			"{|name|} at {|address|}, {|size|} bytes{, |vgprs| vector registers}{ with |agprs| AGPRs}{, |sgprs| SGPRs}",
		.is_off_timeline = true,
		.place = "address",
	},
	{
		.name = "hsa.unload",
		.wording = "{|uri| }from {|base|}",
		.retention = KEEP_LONGER,
		.may_follow_exit = true,
	},
	{
		.name = "hsa.fault",
		.wording = "{|kind| fault}{ at |address|}{ on |gpu|}{ (|reason|)}{, |detail|}",
		.level = LEVEL_FAILURE,
		.metrics = METRICS(&faults),
		.verdict = "gpu_fault",
		.headline =
			"had a {|kind| }fault{ at |address|}{ on |gpu|}{ (|reason|)}{, |detail|}",
	},
	{
		.name = "hip.error",
		.wording = "{|status|}{ x|count|}{ at |caller|}{: |reason|}",
		.level = LEVEL_FAILURE,
		.metrics = METRICS(&hip_errors),
		.verdict = "gpu_code",
		.verdict_only_if = "load_failed",
		.headline = "could not use its GPU code{ at |caller|}{ (|status|)}{: |reason|}",
		.is_counted = true,
	},
	{},
};
