/* SPDX-License-Identifier: BSD-2-Clause */
/* A point in time, as people type it. */
#pragma once

#include "base/base.h"

/*
 * Takes a length of time, for that long ago; "now", "today" or "yesterday"; or a date, a time of
 * today, or both. Without a zone at its end, a time is local. The result is never 0.
 */
bool parse_moment(const char *text, uint64_t *real_ns);
