/* SPDX-License-Identifier: BSD-2-Clause */
/* The stacks of all threads of a job, merged into one tree with a set of ranks on each branch. */
#pragma once

#include "analysis/job.h"

/* Adds the outermost branches, those with the fewest ranks first. */
void stack_tree_describe(const struct job *job, struct value *list);
