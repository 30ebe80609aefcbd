/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a call by a string among its arguments, wherever the compiler has put it. */
#pragma once

#include "inspect/plan.h"

/* Probes each call in the file that is given exactly @text. Returns false for none. */
bool plan_calls_with(struct planner *planner, const char *name, uint16_t op, const char *text);
