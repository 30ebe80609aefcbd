/* SPDX-License-Identifier: BSD-2-Clause */
/* Fits the journal of any job on a page: ranks with the same events share one story. */
#pragma once

#include "analysis/journal.h"

/* Adds `jobs`, in the order of the report's own, and the `lines` that their stories refer to. */
void stories_describe(const struct journal *journal, const struct jobs *jobs,
		      struct value *section);
