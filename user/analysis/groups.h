/* SPDX-License-Identifier: BSD-2-Clause */
/* The ranks of a job, merged by the place where they last were. */
#pragma once

#include "analysis/job.h"

/* Adds an entry for each place, the one with the fewest ranks first. */
void groups_describe(const struct job *job, struct value *list);
/* "in MPI_Recv from rank 3, tag 41, at halo.c:88", or "computing at solver.c:7" */
void whereabouts_put(struct buf *out, const struct whereabouts *place);
/* Leaves in @common what it shares with @other. */
void whereabouts_intersect(struct whereabouts *common, const struct whereabouts *other);
