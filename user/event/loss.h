/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The one way to give up on something that was asked for. It makes a `lost` event, and from that
 * come the warning, the metric, the line in the report and `complete: false`.
 */
#pragma once

#include "event/event.h"

struct event *event_new_loss(const char *where, uint64_t count);

/*
 * For any thread. @where is a `lost.where` of docs/events.md, such as "library" or "stack". @pid is
 * the process that is concerned, or 0. The text says what is missing, why, and what to do.
 */
void loss_admit(const char *where, pid_t pid, const char *format, ...) __printf(3, 4);
/* @post takes over each event. While it is NULL, a loss is only a warning. */
void loss_redirect(void (*post)(struct event *event, void *context), void *context);
