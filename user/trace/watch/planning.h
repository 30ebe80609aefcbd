/* SPDX-License-Identifier: BSD-2-Clause */
/* Has the inspector find out which runtimes a file holds, and where their probes go. */
#pragma once

#include "inspect/inspector.h"
#include "inspect/plan.h"
#include "trace/process/fs_context.h"

/* One for each runtime in the file. free() its items. */
typedef VEC(struct plan) plan_list;

/* A function that a running program has pointed to. */
struct callback_site {
	char name[PROBE_NAME_SIZE];
	uint64_t offset; /* in the file */
	struct site site; /* with the runtime, op, kind of return and params that it is to have */
};

/* One thread at a time may use it. */
struct planning {
	struct inspector inspector;
	struct plan_options options;
};

/*
 * These give at least one plan or an error: -ENOEXEC for no ELF file, -ENOTSUP for another
 * architecture's, and -ENODATA for one that holds no runtime.
 */

/* @path leads to its debug files, in @fs or with NULL in our own. */
int planning_for_file(struct planning *planning, int fd, const char *path,
		      const struct fs_context *fs, plan_list *plans);
/* The same for the interpreters, whatever the options ask for. */
int planning_for_interpreter(struct planning *planning, int fd, const struct fs_context *fs,
			     plan_list *plans);
/* A plan of that one probe, which is missing unless a function does start there. */
int planning_for_callback(struct planning *planning, int fd, const struct callback_site *probe,
			  plan_list *plans);
/* What went wrong, and what to do. */
const char *planning_strerror(int err);

/* Adds the user's "NAME=ADDRESS". Logs the cause of a failure. */
int planning_add_location(struct plan_options *options, const char *text);

inspect_fn inspect_runtimes;
