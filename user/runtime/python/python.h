/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the Python runtime share. */
#pragma once

#include "python_records.h"
#include "runtime/runtime.h"

/* layout.c. Returns false for a file that is no CPython. */
bool python_plan_layout(struct planner *planner);
/* hooks.c */
void python_plan_hooks(struct planner *planner);
