/* SPDX-License-Identifier: BSD-2-Clause */
/* What is read of a stored code object only when somebody asks: inlined calls, and parameters. */
#pragma once

#include "event/event.h"
#include "inspect/inspector.h"

/* The places of some addresses. Zero-initialise it, and buf_free() its answer. */
struct code_sources {
	struct buf answer;
	size_t next;
};

/* Addresses count from the object's load delta. */
int code_sources_read(struct inspector *inspector, int fd, const uint64_t *addresses, size_t count,
		      struct code_sources *sources);
/*
 * Adds `frames` for the next address, innermost inlined call first, unless nothing is known of it.
 * Returns the outermost frame, or NULL.
 */
const struct value *code_sources_add_next(struct code_sources *sources, struct value *fields);

/* One that the program passes, as opposed to those that the runtime adds. */
struct kernel_parameter {
	uint64_t offset, size;
	char kind[32]; /* the metadata's .value_kind */
	char name[64], type[64]; /* empty where the compiler has left them out, as for HIP */
};

/* free() its items. */
typedef VEC(struct kernel_parameter) parameter_list;

int code_parameters_read(struct inspector *inspector, int fd, const char *kernel_symbol,
			 parameter_list *parameters);

inspect_fn inspect_code_sources, inspect_code_parameters;
