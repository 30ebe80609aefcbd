/* SPDX-License-Identifier: BSD-2-Clause */
/* The collector's end of an inspector. One thread at a time may use it. */
#pragma once

#include <sys/types.h>

#include "base/rights.h"
#include "inspect/inspect_fn.h"

/* Zero-initialise it. The child is started when first needed, and again after it has died. */
struct inspector {
	_Atomic pid_t pid;
	int socket;
	volatile uint64_t *blame;
	/* After -ECHILD or -ETIME: the module at fault, or BLAME_REQUEST. */
	uint64_t blamed;
	bool has_reader;
	struct rights reader; /* see inspector_read_as() */
};

struct inspect_request {
	inspect_fn *function;
	const void *data;
	size_t size;
	int file_count, files[INSPECT_FILES_MAX];
	/*
	 * Serves inspect_open(). Returns a descriptor to give away, or a negative errno. A shortage
	 * fails the whole request, so that the inspector does not remember the file as absent.
	 */
	int (*open)(struct file_request *request, void *context);
	void *context;
};

/*
 * Returns the function's result, -ECHILD if the inspector crashed, or -ETIME if it hung.
 * The answer is no more to be trusted than the files that it came from.
 */
int inspector_ask(struct inspector *inspector, const struct inspect_request *request,
		  struct buf *answer);
/*
 * FUSE serves an unprivileged container's files only to the users that the container knows. From
 * now on the inspector reads as this one, which may restart it. It can still open nothing.
 */
void inspector_read_as(struct inspector *inspector, const struct rights *user);
/* Ahead of the first request. */
int inspector_start(struct inspector *inspector);
void inspector_stop(struct inspector *inspector);
/* The CPU time of the present child, or 0. Any thread may ask. */
uint64_t inspector_cpu_ns(const struct inspector *inspector);

static inline bool inspector_failed(int err)
{
	return err == -ECHILD || err == -ETIME;
}

static inline const char *inspector_fate(int err)
{
	return err == -ETIME ? "hung" : "crashed";
}

/* The child's main(). */
int inspector_main(int argc, char **argv);
