/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds what the dynamic loader would load with a file. */
#pragma once

#include "inspect/inspect_fn.h"

/*
 * The answer is a series of strings, each starting with one of these letters. The input
 * is one byte: whether to refuse, with -ENOEXEC, a file that is not a program.
 */
enum dependency_tag {
	TAG_NEEDED = 'N',
	TAG_RPATH = 'R',
	TAG_RUNPATH = 'U'
};

inspect_fn inspect_dependencies;
