/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtimes that are built in. */
#pragma once

/* Comes before anything else that a program does. */
void runtimes_plug_in(void);
