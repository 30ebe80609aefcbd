/* SPDX-License-Identifier: BSD-2-Clause */
/* What a process did, in the few words that follow "Rank 3 " in a verdict. */
#pragma once

#include "analysis/sites.h"

/* " at solver.c:80", or nothing. */
void headline_put_place(struct buf *out, const char *caller);
/* For any failure or warning, and for an exit that no signal is to blame for. */
void headline_put_action(struct buf *out, const struct event *event);
/* "failed in MPI_Send with MPI_ERR_RANK at solver.c:80: invalid rank" */
void headline_put_error(struct buf *out, const struct error_site *site);
/* "SIGTERM from timeout (pid 71)". @sender may be NULL. */
void headline_put_signal(struct buf *out, int signal, const struct value *sender);
