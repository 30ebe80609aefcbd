/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The traced processes and the code that each has mapped. Entries carry times, because this table
 * runs ahead of the decoder, which asks what was where when a probe was hit.
 */
#pragma once

#include "trace/process/file.h"
#include "trace/process/fs_context.h"

#define FOREVER UINT64_MAX

struct decoder_process;

struct mapping {
	uint64_t start, end, offset;
	uint64_t since, until;
	struct file *file;
	bool examined, holds_file;
};

struct traced_process {
	pid_t pid, parent;
	uint64_t born, seeded_at, exec_time;
	VEC(struct mapping) mappings;
	unsigned int references;
	bool listed; /* until the decoder has seen it end */
	uint64_t ended_at; /* when it was found gone, should we never hear of its exit */
	struct traced_process *predecessor; /* an earlier one with this pid */
	UT_hash_handle hh;

	/* Set by the watcher, once the process has mapped a runtime or hit a probe. */
	struct fs_context *fs;
	uint64_t mapped_runtime_at, interpreter_probed_at;
	uint64_t callback_probed_at, callbacks_owed_since;
	unsigned int callbacks_owed; /* asked for, and neither probed nor given up on */
	bool wants_fs, is_adoption_owed, is_queued;
	unsigned int watcher_jobs; /* waiting or running */
	bool was_passed_over; /* the decoder has met its exit, and could not wait for the watcher */
	uint64_t queued_at; /* 0 when the watcher has nothing left to do here */

	/* The decoder's own. */
	struct decoder_process *decoded;
	bool has_decoded_descendant;
};

/* Guards all of the above. Nobody waits for a file or for the inspector while holding it. */
extern pthread_mutex_t process_lock;

/*
 * An O_PATH descriptor of a mapping's file, or a negative errno: -ENOENT if the file is gone. Call
 * it without the lock.
 */
int mapping_find_file(pid_t pid, const struct fs_context *fs, const struct mapping *mapping);

/* All that follow need the lock held. */

/* The process that had this pid at @time, or NULL. */
struct traced_process *process_find(pid_t pid, uint64_t time);
/* Starts as a copy of @parent, which may be NULL. */
struct traced_process *process_add(pid_t pid, uint64_t born, const struct traced_process *parent);
void process_exec(struct traced_process *process, uint64_t time);
/* Returns the new mapping, or NULL if it adds nothing. */
struct mapping *process_map(struct traced_process *process, const struct mapping_notice *notice,
			    uint64_t time);
/* The mapping that held @address at @time, or NULL. */
struct mapping *process_mapping_at(const struct traced_process *process, uint64_t address,
				   uint64_t time);
void process_unlist(struct traced_process *process);
void process_put(struct traced_process *process);
/* Visits each listed process. @visit may unlist it. */
void process_each(void (*visit)(struct traced_process *process, void *context), void *context);
/* Mappings that ended before @time are no longer asked for. */
void process_forget_before(uint64_t time);

static inline bool mapping_is_live(const struct mapping *mapping, uint64_t time)
{
	return mapping->since <= time && time < mapping->until;
}

static inline struct traced_process *process_get(struct traced_process *process)
{
	process->references++;
	return process;
}

static inline void unlock_processes(const int *unused __maybe_unused)
{
	pthread_mutex_unlock(&process_lock);
}

/* Holds the lock until the end of the enclosing block. */
#define LOCK_PROCESSES() \
	const int locked_ __cleanup(unlock_processes) = pthread_mutex_lock(&process_lock)
