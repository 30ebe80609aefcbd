/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints what lay at the addresses of a resolution. */
#pragma once

#include "analysis/resolution.h"
#include "input/reader.h"

/* @reader gives the code objects. Returns 0, or a negative errno after logging why. */
int resolution_print(struct resolution *resolution, struct reader *reader);
