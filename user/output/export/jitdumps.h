/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gives perf a jitdump for each process: the recording's own where that is whole, and otherwise
 * one that is made from objects/, in a folder beside the exported file.
 */
#pragma once

#include "output/export/export.h"

struct jitdumps *jitdumps_new(const struct export_target *target);
/* For each hsa.load, while the reader is at it. */
void jitdumps_add_load(struct jitdumps *jitdumps, const struct event *load);
/* Calls @visit with the absolute path of each, and frees them. */
void jitdumps_finish(struct jitdumps *jitdumps,
		     void (*visit)(int pid, const char *path, void *context), void *context);
