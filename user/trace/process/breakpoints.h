/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the probes' breakpoints out of one process, by writing its files' own bytes back. */
#pragma once

#include "base/base.h"

/* Returns 0 or a negative errno. Either way, it says whether the process maps a probed file. */
int breakpoints_remove(pid_t pid, bool *maps_probed_file);
