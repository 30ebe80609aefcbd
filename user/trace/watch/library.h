/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that hold a runtime and have probes. Call these without the process lock. */
#pragma once

#include "event/event.h"
#include "trace/kernel/mounts.h"
#include "trace/plug/plug.h"
#include "trace/process/process.h"
#include "trace/watch/planning.h"

struct library {
	char *path;
	int handle; /* O_PATH, as closing anything else may wait for the file system */
	struct stamp stamp;
	struct real_inode inode;
	uid_t user; /* who mapped it first */
	plan_list plans;
	struct {
		uint32_t id; /* as records name it */
		struct links *links; /* NULL if the kernel refused */
	} attached[RUNTIME_MAX]; /* as many as there are plans */
	bool is_late;
	bool is_known; /* before any process mapped it, and so kept while none does */
	bool is_outside; /* its path leads to it from our own root */
	bool is_in_image; /* of a container with a user namespace */
	struct mount_id mount; /* if the handle is in a clone of this mount; else zero */
	int watch;
	uint64_t live_at;

	/* Under the libraries' lock. */
	uint64_t used_at;
	unsigned int references;
	bool is_gone; /* deleted or unmounted */
	bool is_being_checked, is_released;
	uint64_t checked_at;
	struct library *prev, *next;
};

/* Whom the watcher tells of libraries that come and go. */
struct watcher_listener {
	struct decoder *decoder;
	void (*post_event)(struct decoder *decoder, struct event *event);
	/* What the records of this library come from, or with NULL that there will be no more. */
	void (*learn_plan)(struct decoder *decoder, uint32_t library, const struct plan *plan);
	/* Optional. The process maps a runtime. It is called with the process lock held. */
	void (*found_process)(struct decoder *decoder, struct traced_process *process);
};

struct libraries {
	pthread_mutex_t lock; /* taken before the process lock */
	struct library *list;
	struct watcher_listener listener;
	struct mount_table mounts;
	int write_notices; /* becomes readable when a library is written to */
	bool releases_idle;
	bool without_probes; /* libraries are only recognised */
	uint32_t last_id;
};

struct library_source {
	int fd; /* open for reading */
	const struct fs_context *fs; /* of the user who maps it, or NULL */
	const char *path;
	bool is_late, is_known;
};

/* Returns 0 or a negative errno. Set the listener and the two flags first. */
int libraries_open(struct libraries *libraries);
/* Starts to remove all probes. The files still point to their libraries. */
void libraries_stop(struct libraries *libraries);
void libraries_free(struct libraries *libraries);

/*
 * Takes over @plans. The result may be a library that is the same file by another way. Returns 0
 * and a reference, or the negative errno of a failure that need not last.
 */
int library_attach(struct libraries *libraries, const struct library_source *source,
		   plan_list *plans, struct library **result);
/* A reference to the library with this stamp, or NULL. */
struct library *library_find(struct libraries *libraries, struct stamp stamp);
/* A reference to the library that @file was last found to be, or NULL. */
struct library *library_of(struct libraries *libraries, const struct file *file);
/* Notes the verdict on a file. @library may be NULL. */
void library_assign(struct libraries *libraries, struct library *library, struct file *file);
void library_put(struct libraries *libraries, struct library *library);

/* These two need the libraries' lock. */
void library_release(struct libraries *libraries, struct library *library, const char *cause);
void library_put_locked(struct library *library);

static inline void unlock_libraries(struct libraries *const *libraries)
{
	pthread_mutex_unlock(&(*libraries)->lock);
}

/* Holds the lock until the end of the enclosing block. */
#define LOCK_LIBRARIES(libraries)                                               \
	struct libraries *const libraries_locked_ __cleanup(unlock_libraries) = \
		(pthread_mutex_lock(&(libraries)->lock), (libraries))
