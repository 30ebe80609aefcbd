/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes events as JSON. General JSON libraries are several times too slow for a call storm. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* Appends one line, with its newline. `type` is always the first key. */
void json_put_event(struct buf *out, const struct event *event);
/* Appends a `lost` that is one output's own, with the host and time of @next. */
void json_put_loss(struct buf *out, const struct event *next, const char *where, uint64_t count);
/* Appends any value, without its key. */
void json_put_value(struct buf *out, const struct value *value);
/* Appends RFC 3339 in UTC with nanoseconds, without quotes. */
void json_put_time(struct buf *out, uint64_t real_ns);
/* Any text as a key for a member of @parent, which lives as long as that does. */
const char *json_keep_key(struct value *parent, const char *key);
