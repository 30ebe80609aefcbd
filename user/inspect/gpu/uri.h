/* SPDX-License-Identifier: BSD-2-Clause */
/* The URIs by which the HSA loader names code objects. */
#pragma once

#include <limits.h>

#include "inspect/inspect_fn.h"

struct code_uri {
	char path[PATH_MAX]; /* empty for an object in memory */
	uint64_t offset; /* in the file, or the address */
	uint64_t size; /* 0 for the whole file */
};

/* Reads file://PATH or memory://PID, each with an optional #offset=N&size=N. */
bool code_uri_parse(const char *text, struct code_uri *uri);
/* The same in the inspector, for a string with its NUL. */
inspect_fn inspect_code_uri;
