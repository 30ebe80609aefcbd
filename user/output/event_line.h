/* SPDX-License-Identifier: BSD-2-Clause */
/* An event as a person sees it while recording. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* One line, and under a failure a short stack. */
void event_line_put(struct buf *out, const struct event *event, bool colour);
