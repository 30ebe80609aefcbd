/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the loads that held some addresses or kernels, and says what lay there. */
#pragma once

#include "event/event.h"

struct query {
	uint64_t address;
	bool is_held;
};

struct name_query {
	const char *pattern;
	bool is_held;
};

/* One load that held one address. */
struct holder {
	uint64_t address, base;
	size_t recording;
	struct event *answer; /* who loaded what, and when */
	/* From hsa.kernel, for when the object is no longer in the recording. */
	char *kernel;
	uint64_t offset;
	bool is_descriptor;
};

struct code_object;

/* Zero-initialise it, and set what is asked. */
struct resolution {
	VEC(struct query) queries;
	VEC(struct name_query) names;
	int pid; /* 0 for any */
	bool as_json;

	VEC(struct holder) holders;
	struct open_load *open_loads; /* those with holders, until their unload */
	/* The load whose kernels come next, and where its holders by address begin and end. */
	struct event *latest;
	size_t latest_first, latest_end;
};

void resolution_begin(struct resolution *resolution);
void resolution_take(struct resolution *resolution, const struct event *event, size_t recording);
/*
 * Adds the function and the line to the answer. @object may be NULL. Returns the address within the
 * object whose inlined calls are wanted, or 0.
 */
uint64_t resolution_complete(const struct holder *holder, const struct code_object *object);
void resolution_free(struct resolution *resolution);
