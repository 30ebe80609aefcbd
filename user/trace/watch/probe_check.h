/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks into a process to see that a library's probes work there. The kernel does not say. */
#pragma once

#include "trace/watch/library.h"

/* Admits the loss if they do not. Call it without the locks. */
void probe_check(pid_t pid, const struct fs_context *fs, const struct library *library,
		 const struct mapping *mapping);
