/* SPDX-License-Identifier: BSD-2-Clause */
/* Confines a helper process to the descriptors that it has or is sent. */
#pragma once

#include "base/rights.h"

/*
 * Becomes nobody, under a memory limit and a seccomp allow-list, and ends with the thread that
 * started it. Returns 0 or a negative errno.
 */
int sandbox_enter(const char *name);
/* The same, but file systems take it for @reader when it reads from its descriptors. */
int sandbox_enter_reading_as(const char *name, const struct rights *reader);

/*
 * For a process with one thread. Becomes @user for good, without capabilities, and is @reader to
 * file systems. Joins @user_namespace unless that is -1. Returns 0 or a negative errno.
 */
int sandbox_become(const struct rights *user, const struct rights *reader, int user_namespace);
