/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts fields into words. The text is as the program gave it, so not yet fit for a terminal. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* "main (solver.c:80)" */
void wording_put_frame(struct buf *out, const struct value *frame);
/* "SIGSEGV", or "signal 40" */
void wording_put_signal(struct buf *out, int signal);
/* By a wording as event/type.h describes it, or with NULL as "key=value ...". */
void wording_put_fields(struct buf *out, const struct value *fields, const char *wording);
