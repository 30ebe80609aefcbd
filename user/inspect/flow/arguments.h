/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Recovers the arguments of a call in progress from what its frame, its caller's and its callees'
 * still hold. It needs no debug information, and reads only the copied stack and constant data.
 */
#pragma once

#include "inspect/unwound.h"

struct recovered {
	uint64_t value;
	bool is_known;
	bool is_narrow; /* only the low 32 bits are */
};

struct arguments;

/* Of the call that @level has made, or with @is_own of the call of its own function. free() it. */
struct arguments *arguments_new(const struct unwound *stack, size_t level, bool is_own);
/* @number counts from 0. */
struct recovered arguments_get(struct arguments *arguments, unsigned int number);
