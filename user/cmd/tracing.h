/* SPDX-License-Identifier: BSD-2-Clause */
/* What `record` and `stacks` share. */
#pragma once

#include "output/output.h"
#include "trace/tracer.h"

typedef VEC(pid_t) pid_list;

/* Takes getopt's value of -p, and the numbers that follow it. Logs what is wrong. */
bool tracing_parse_pids(int argc, char **argv, pid_list *pids);
/* Makes each a running process rather than one of its threads. Logs what is wrong. */
bool tracing_check_pids(pid_list *pids);
void tracing_set_defaults(struct settings *settings);
/* The next size that a ring buffer can have. */
uint32_t tracing_ring_size(uint64_t wanted);
/* Otherwise a file of ours could become standard error. A command still finds them closed. */
void tracing_fill_standard_descriptors(void);
/* Returns false for the NULL of an output that could not be opened. */
bool tracing_add_output(struct output *output);
