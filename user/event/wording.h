/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts fields into words. The text is as the program gave it, so not yet fit for a terminal. */
#pragma once

#include "base/text.h"
#include "event/event.h"

/* "main (solver.c:80)" */
void wording_put_frame(struct buf *out, const struct value *frame);
/* The same, with a short name. */
void wording_put_short_frame(struct buf *out, const struct value *frame);
/* A C++ name without its template arguments and parameters. */
void wording_put_short_name(struct buf *out, const char *name);
/*
 * False for what would crowd out the program's frames. Of the others it spares the innermost, the
 * way into that one's library, and MPI's functions.
 */
bool wording_tells_something(const struct value *stack, const struct value *frame);
/* @length bytes of @text on one line, or past @limit as many whole characters and "...". */
void wording_put_start(struct buf *out, const char *text, size_t length, size_t limit);
/* "SIGSEGV", or "signal 40" */
void wording_put_signal(struct buf *out, int signal);
/* By a wording as event/type.h describes it, or with NULL as "key=value ...". */
void wording_put_fields(struct buf *out, const struct value *fields, const char *wording);
/* By the `label` of its type. To be freed; NULL where there is none. */
char *wording_label(const struct event *event);
