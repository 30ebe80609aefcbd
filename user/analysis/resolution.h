/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the loads that held some addresses, and says what lay there. */
#pragma once

#include "event/event.h"

struct query {
	uint64_t address;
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
	bool is_descriptor, is_unloaded;
};

struct code_object;

/* Zero-initialise it, and set what is asked. */
struct resolution {
	VEC(struct query) queries;
	int pid; /* 0 for any */
	bool as_json;

	VEC(struct holder) holders;
	size_t first_open; /* all holders before it have been unloaded */
};

void resolution_begin(struct resolution *resolution);
void resolution_take(struct resolution *resolution, const struct event *event, size_t recording);
/* Adds the function and the source line to the answer. @object may be NULL. */
void resolution_complete(const struct holder *holder, const struct code_object *object);
void resolution_free(struct resolution *resolution);
