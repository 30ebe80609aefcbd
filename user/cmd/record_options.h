/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line of `record`. */
#pragma once

#include "cmd/tracing.h"
#include "recording/folder.h"

struct record_options {
	struct tracer_options tracer;
	struct folder_options folder;
	pid_list pids;
	VEC(char *) libraries;
	VEC(char *) symbol_folders;
	const char *listen;
	uint64_t duration_ns, max_size; /* 0 for none */
	bool json, quiet, no_jitdump;
};

/* Returns -1 to go on, or the status to exit with. */
int record_parse_options(int argc, char **argv, struct record_options *options);
