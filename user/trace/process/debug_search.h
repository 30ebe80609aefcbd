/* SPDX-License-Identifier: BSD-2-Clause */
/* Where to look for the debug files that the inspector asks for. */
#pragma once

#include "inspect/inspect_fn.h"
#include "trace/process/fs_context.h"

/* The folders of --symbol-path. They are not copied. */
void debug_search_set_folders(char *const *folders, size_t count);
/* Opens the next ELF file that might serve @module_path, or returns a negative errno. */
int debug_search_open(struct file_request *request, const struct fs_context *fs,
		      const char *module_path);
