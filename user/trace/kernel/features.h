/* SPDX-License-Identifier: BSD-2-Clause */
/* What the running kernel allows, found by trying and never from its version. */
#pragma once

#include "base/base.h"

enum feature {
	FEATURE_BTF,
	FEATURE_UPROBES,
	FEATURE_RING_BUFFER,
	FEATURE_OPENAT2,
	FEATURE_SLEEPABLE,
	FEATURE_SAFE_RETURNS,
	FEATURE_COOKIES,
	FEATURE_MULTI_LINKS,
	FEATURE_FIND_VMA,
	FEATURE_TASK_REGISTERS,
	FEATURE_MEMORY_AT_EXIT,
	FEATURE_EXIT_STACKS,
	FEATURE_COUNT,
};

enum feature_need {
	NEEDED_TO_RUN,
	NEEDED_FOR_ALL_EVENTS,
	NOT_NEEDED
};

struct feature_info {
	const char *name;
	enum feature_need need;
	bool takes_root; /* to find out */
	const char *without; /* what follows from its absence, and the remedy */
	bool (*test)(void);
};

extern const struct feature_info features[FEATURE_COUNT];

/* Returns 0, or the negative errno with which the kernel refuses us BPF altogether. */
int features_detect(void);
bool kernel_has(enum feature feature);
