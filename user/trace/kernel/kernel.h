/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF programs and their maps. */
#pragma once

#include "base/base.h"
#include "records.h"

/*
 * Loads the programs, with those of the runtimes that have a bit in @traced, and attaches those
 * that are on tracepoints. Logs the cause of a failure.
 */
int kernel_load(const struct settings *settings, uint32_t traced);
/* While this is set, every record wakes the collector. */
void kernel_set_dozing(bool dozing);
/* Probes report nothing from here on, although they may still be in place. */
void kernel_stop(void);
/* Waits for all links to be gone. */
void kernel_unload(void);

const struct settings *kernel_settings(void);
/* Descriptors, by their names in bpf/. */
int kernel_map(const char *name);
int kernel_program(const char *name);

void kernel_read_losses(uint64_t totals[LOSS_KINDS]);
/* How often the kernel has skipped a program, and no spare took over, until kernel_stop(). */
uint64_t kernel_count_skipped(void);
int kernel_real_inode(int fd, struct real_inode *inode);
