/* SPDX-License-Identifier: BSD-2-Clause */
/* Renders what analysis/summary.h has found for a terminal. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* Shows the first few of each list, or with @all every item. */
void report_put_text(struct buf *out, const struct value *summary, bool all);
/* Only its closing account of what may be missing, in full. */
void report_put_gaps(struct buf *out, const struct value *summary);
