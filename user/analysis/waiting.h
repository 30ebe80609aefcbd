/* SPDX-License-Identifier: BSD-2-Clause */
/* Works out from the ranks' last stacks who waits for whom. */
#pragma once

#include "analysis/job.h"

/*
 * Adds a clause such as "rank 0 waits for 1, which waits for 0", or nothing where the stacks tell
 * nothing. The ranks that the others wait for, where that is sure, go into @suspects unless NULL.
 */
void waiting_explain(const struct job *job, struct buf *out, struct ranks *suspects);
