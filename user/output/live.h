/* SPDX-License-Identifier: BSD-2-Clause */
/* Standard error while recording: a line for what went wrong, warnings, and the closing summary. */
#pragma once

#include "output/output.h"

/* From here until it is closed, messages go through it too. Logs a failure and returns NULL. */
struct output *live_open(const char *folder, bool quiet);
