// SPDX-License-Identifier: BSD-2-Clause
/* MPI's event types, and their metrics. */
#include "runtime/mpi/mpi.h"

static const struct metric_type errors = {
	.name = "mpi_errors_total",
	.help = "MPI errors, fatal or swallowed.",
	.labels = { "function", "class" },
};

/* A counter that is born at 1 shows no increase, but this shows a recent time. */
static const struct metric_type last_error = {
	.name = "mpi_last_error_timestamp_seconds",
	.kind = METRIC_SECONDS,
	.help = "When the latest such MPI error happened.",
	.labels = { "function", "class" },
};

static const struct metric_type fatal_errors = {
	.name = "mpi_fatal_errors_total",
	.help = "MPI errors that ended their process.",
	.only_if = "fatal",
};

static const struct metric_type aborts = {
	.name = "mpi_aborts_total",
	.help = "Calls of MPI_Abort.",
};

const struct event_type mpi_event_types[] = {
	{
		.name = "mpi.error",
		.wording =
			"{|function| }failed{ on |communicator|}{ for |file|}{ at |caller|}{ with |class|}"
			"{ (fatal)|fatal|}{, |count| times}{: |message|}{; |detail|}"
			"{ (because of |cause|)}",
		.level = LEVEL_FAILURE,
		.metrics = METRICS(&errors, &last_error, &fatal_errors),
		.is_counted = true,
	},
	{
		.name = "mpi.abort",
		.wording = "MPI_Abort{ on |communicator|}{ at |caller|} with code {|exit_code|}",
		.level = LEVEL_FAILURE,
		.metrics = METRICS(&aborts),
	},
	{
		.name = "mpi.define",
		.wording = "{|function|}{ class |class|}{ code |code|}{: |message|}",
	},
	{ .name = "mpi.init",
	  .wording = "{|function|}{ of |size| ranks}",
	  .retention = KEEP_LONGER },
	{ .name = "mpi.finalize", .wording = "{|function|}", .retention = KEEP_LONGER },
	{},
};
