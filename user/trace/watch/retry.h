/* SPDX-License-Identifier: BSD-2-Clause */
/* When a mapped file cannot be examined, the loss is admitted and the file is tried again. */
#pragma once

#include "trace/process/process.h"

/* Returns whether the failure is final, and so a verdict on the file. Takes the process lock. */
bool retry_note_failure(pid_t pid, struct file *file, int err);
/* Calls @queue for each process that is owed another examination by @now. Needs the lock. */
void retry_find_due(void (*queue)(struct traced_process *process, void *context), void *context,
		    uint64_t now);
