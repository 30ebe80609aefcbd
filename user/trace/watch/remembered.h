/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where late libraries were found, kept for the next run in a file that only root can write. An
 * entry is only a hint: its path is opened with its user's rights, like any other.
 */
#pragma once

#include "base/rights.h"

#define REMEMBERED_MAX 32
#define REMEMBERED_PER_USER_MAX 8

/* Calls @visit with each entry, the latest first. */
void remembered_each(void (*visit)(const char *entry, void *context), void *context);
/* Returns the entry's path, or NULL if it is malformed. free() the groups' items. */
const char *remembered_parse(const char *entry, struct rights *user);
void remembered_add(const char *path, const struct rights *user);
