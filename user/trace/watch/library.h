/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that hold a runtime and have probes. Only the watcher's thread uses these. */
#pragma once

#include "event/event.h"
#include "trace/plug/plug.h"
#include "trace/process/process.h"
#include "trace/watch/planning.h"

struct library {
	char *path;
	int fd;
	struct stamp stamp;
	struct real_inode inode;
	plan_list plans;
	struct {
		uint32_t id; /* as records name it */
		struct links *links; /* NULL if the kernel refused */
	} attached[RUNTIME_MAX]; /* as many as there are plans */
	bool late;
	int watch;
	uint64_t live_at, used_at;
	struct library *prev, *next;
};

/* Whom the watcher tells of libraries that come and go. */
struct watcher_listener {
	struct decoder *decoder;
	void (*post_event)(struct decoder *decoder, struct event *event);
	/* What the records of this library come from, or with NULL that there will be no more. */
	void (*learn_plan)(struct decoder *decoder, uint32_t library, const struct plan *plan);
};

struct libraries {
	struct library *list;
	struct watcher_listener listener;
	int write_notices; /* becomes readable when a library is written to */
	bool releases_idle;
	uint32_t last_id;
};

/* Returns 0 or a negative errno. */
int libraries_open(struct libraries *libraries, const struct watcher_listener *listener,
		   bool release_idle);
void libraries_close(struct libraries *libraries);

struct library *library_find(struct libraries *libraries, struct stamp stamp);
/* Takes over @plans, but not @fd. May return a library that is the same file by another way. */
struct library *library_attach(struct libraries *libraries, int fd, const char *path,
			       plan_list *plans, bool late);
/* Releases the libraries that have been written to. */
void libraries_check_writes(struct libraries *libraries);
/* Releases the libraries that are no longer wanted. */
void libraries_sweep(struct libraries *libraries);
