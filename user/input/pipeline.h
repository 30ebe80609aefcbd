/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses batches on several cores, a few ahead of the one thread that takes them in order. */
#pragma once

#include "input/batch.h"

struct pipeline;

struct pipeline *pipeline_start(const struct recordings *recordings);
/* The next parsed batch, valid until the next call. NULL at the end. */
const struct batch *pipeline_next(struct pipeline *pipeline);
void pipeline_stop(struct pipeline *pipeline);
