/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the MessagePack note in which the compiler describes an object's kernels. */
#pragma once

#include "inspect/gpu/code_object.h"

#define NOTE_AMDGPU_METADATA 32
#define DESCRIPTOR_SUFFIX ".kd"

struct metadata_visitor {
	/* @descriptor is the symbol "NAME.kd". Metrics that are absent are METRIC_UNKNOWN. */
	void (*kernel)(const char *descriptor, const int64_t metrics[METRIC_COUNT], void *context);
	void *context;
	char target[TARGET_NAME_SIZE]; /* set if the note names one */
	bool is_damaged;
};

/* @visitor is a struct metadata_visitor. */
void metadata_read(const void *note, size_t size, void *visitor);

struct parameter_search {
	const char *descriptor;
	struct buf *found; /* gets a struct kernel_parameter for each */
};

/* @search is a struct parameter_search. */
void metadata_find_parameters(const void *note, size_t size, void *search);
/* Looks for the target in a part of a note. Leaves @target alone if it is not there. */
void metadata_find_target(const void *bytes, size_t size, char target[TARGET_NAME_SIZE]);
