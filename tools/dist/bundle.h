/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * The loader's variables name the node's libraries, which do not fit the bundled libc. So they
 * bear this prefix until the program has been loaded, and then the command gets them as they were.
 */
#define HIDING_PREFIX "ACCELSNOOP_HIDDEN_"
#define LOADER_PREFIX "LD_"
