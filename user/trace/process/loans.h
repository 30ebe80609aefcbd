/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The mapped files that an inspector has been given for naming frames. It keeps them mapped, so
 * they are called back soon after their last user has gone. For one thread, without the lock.
 */
#pragma once

#include "inspect/inspector.h"
#include "trace/process/process.h"

/* Zero-initialise it. */
struct loans {
	VEC(struct loan) files;
	VEC(struct refusal) refusals;
};

/* Of a module that crashed or hung the inspector. */
struct refusal {
	uint64_t module, until;
};

struct loan {
	struct file *file;
	uint32_t serial;
	uint64_t grace, wanted_at;
	bool is_admitted;
};

/* The inspector's id of @file for this user, or 0 to keep it closed. Needs the lock. */
uint64_t loans_module(const struct loans *loans, const struct fs_context *fs,
		      const struct file *file);
/*
 * Serves the inspector's request for a mapping's file, or for its debug file. It does not wait long
 * for a file system, and admits a failure. @process must be what keeps @fs alive.
 */
int loans_open(struct loans *loans, struct traced_process *process, const struct fs_context *fs,
	       const struct mapping *mapping, struct file_request *request);
/*
 * After the inspector has failed on it, the module stays closed for some minutes. Other users of
 * the same file keep theirs.
 */
void loans_refuse(struct loans *loans, uint64_t module);
/* Has the inspector drop the files that nobody has used for a while. Call it often. */
void loans_recall(struct loans *loans, struct inspector *inspector);
void loans_free(struct loans *loans);
