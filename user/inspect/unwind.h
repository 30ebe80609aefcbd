/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One step up a copied stack. libdwfl unwinds too, but parses each module anew for each process,
 * which for a node full of ranks is the same work hundreds of times.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/base.h"
#include "records.h"

struct unwinder {
	struct registers registers; /* of the current frame; sp stays the address of stack[0] */
	const uint8_t *stack;
	size_t stack_size;
	/* False where ip is a return address, and the call is the instruction before it. */
	bool ip_is_exact;
	size_t next_displaced;
};

enum unwind_result {
	UNWIND_CALLER,
	UNWIND_OUTERMOST,
	UNWIND_LOST
};

/* Without @rules it follows the frame pointer. */
enum unwind_result unwind_step(struct unwinder *unwinder, Dwarf_Frame *rules);
/* The step out of a call that has gone to where there is no code, such as through null. */
enum unwind_result unwind_wild_call(struct unwinder *unwinder);
/* Puts back the return address that a pending return probe has displaced from ip. */
void unwind_restore_ip(struct unwinder *unwinder);
