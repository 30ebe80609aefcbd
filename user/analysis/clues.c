// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/clues.h"

#include <ctype.h>

#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The phrases are in lower case. Each error is searched, and strcasestr() is slow to start. */
static bool contains(const char *text, const char *const *phrases)
{
	__auto_free char *lower = text ? xcopy(text, strlen(text) + 1) : NULL;

	for (char *at = lower; at && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	while (lower && *phrases)
		if (strstr(lower, *phrases++))
			return true;
	return false;
}

/* In the words of Open MPI, MPICH, UCX, libc, NCCL and Gloo. */
bool tells_of_lost_peer(const char *text)
{
	return contains(text, ANY_OF("err_proc_failed", "err_proc_aborted", "err_revoked",
				     "socket closed", "process failed", "process failure",
				     "communication error with rank", "endpoint timeout",
				     "connection reset", "connection closed", "broken pipe",
				     "remote process exited", "remote peer"));
}

bool tells_of_no_route(const char *text)
{
	return contains(text, ANY_OF("unreachable", "connection refused", "timed out"));
}

/* In the words of PyTorch's collectives and store, and of Gloo. */
bool tells_of_watchdog(const char *text)
{
	return contains(text, ANY_OF("watchdog caught", "watchdog got stuck",
				     "collective operation timeout", "ms for recv operation",
				     "ms for send operation", "monitoredbarrier",
				     "store based barrier", "wait timeout after"));
}

bool is_vague_class(const char *class)
{
	return !class || contains(class, ANY_OF("err_other", "err_intern", "err_unknown",
						"err_in_status", "err_proc_", "err_revoked"));
}

#define for_each_frame_below_program(frame, event)                                          \
	for (const struct value *frame = value_first(value_get(&(event)->fields, "stack")); \
	     value_bool(frame, "internal"); frame = frame->next)

const char *mpi_call_in_stack(const struct event *event)
{
	const char *outermost = NULL;

	for_each_frame_below_program(frame, event) {
		const char *symbol = value_string(frame, "symbol") ?: "";

		symbol += *symbol == 'P';
		if (starts_with(symbol, "MPI_") && isupper((unsigned char)symbol[strlen("MPI_")]))
			outermost = symbol;
	}
	return outermost;
}

const char *exit_reason_in_stack(const struct event *event)
{
	static const char *const reasons[][2] = {
		{ "_gfortran_error_stop", "Fortran's ERROR STOP" },
		{ "_gfortran_runtime_error", "a Fortran runtime error" },
		{ "_gfortran_generate_error", "a Fortran runtime error" },
		{ "_gfortran_os_error", "a Fortran runtime error" },
		{ "__asan::Report", "an error that AddressSanitizer found" },
	};

	for_each_frame_below_program(frame, event)
		for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
			if (starts_with(value_string(frame, "symbol") ?: "", reasons[i][0]))
				return reasons[i][1];
	return NULL;
}

bool is_in_communication(const struct event *event)
{
	for_each_frame_below_program(frame, event)
		if (contains(basename(value_string(frame, "module") ?: ""),
			     ANY_OF("libmpi", "libopen-", "libopen_mpi", "mca_", "libpmi", "libucs",
				    "libucp", "libuct", "libfabric", "libnccl", "librccl")))
			return true;
	return mpi_call_in_stack(event);
}

const struct value *program_frame(const struct event *event)
{
	value_for_each(frame, value_get(&event->fields, "stack"))
		if (!value_bool(frame, "internal"))
			return frame;
	return NULL;
}
