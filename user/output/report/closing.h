/* SPDX-License-Identifier: BSD-2-Clause */
/* Outputs that sum up their events, and print what they have found when they are closed. */
#pragma once

#include "output/output.h"

/* The verdict of each job in trouble, on standard error. */
struct output *closing_verdict_open(void);
/* The merged stacks of each job, on standard output. With @all, nothing is folded away. */
struct output *closing_stacks_open(bool all);
