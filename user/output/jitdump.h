/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes each process's GPU code as a jitdump into the recording. */
#pragma once

#include "output/output.h"

struct output *jitdump_open(void);
/* The path for a new process's jitdump, allocated; or NULL while none are being written. */
char *jitdump_name(pid_t pid);
