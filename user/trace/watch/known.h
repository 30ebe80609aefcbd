/* SPDX-License-Identifier: BSD-2-Clause */
/* The libraries that get probes at the start, before any process has mapped them. */
#pragma once

#include "trace/watch/schedule.h"
#include "trace/watch/library.h"

/* Files that hold a runtime, and wait for the BPF programs to be loaded. Zero-initialise it. */
typedef VEC(struct candidate) candidate_list;

struct candidate {
	int fd;
	char *path;
	plan_list plans;
};

/* For --lib. Logs the cause of a failure. */
int known_add_named(candidate_list *candidates, struct planning *planning, const char *path);
/* Adds what ld_search() finds. */
void known_search(candidate_list *candidates, struct planning *planning, char *const *command,
		  struct watch_job *job);
/* Empties the list. With NULL for @libraries, nothing is attached. */
void known_attach(candidate_list *candidates, struct libraries *libraries);
/* Runs a JOB_RECALL, whose detail is a remembered entry. */
void known_recall(struct planning *planning, struct libraries *libraries, struct watch_job *job);
