/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows values through a function's machine code, on every path at once. */
#pragma once

#include "inspect/elf_file.h"
#include "inspect/flow/state.h"

/*
 * The state in front of the instruction that holds @address, for a call of @entry. That may lead
 * there through tail calls and separately placed parts. Returns false if it does not.
 */
bool flow_follow(struct elf_file *file, uint64_t entry, uint64_t address, struct flow_state *state);
