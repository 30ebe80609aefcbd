/* SPDX-License-Identifier: BSD-2-Clause */
/* The host's architecture. Registers are numbered as in DWARF. */
#pragma once

#if defined(__x86_64__)
#define ARCH_TRIPLET "x86_64-linux-gnu"
#define ARCH_REGISTERS 16
#define ARCH_SP_REGISTER 7
#define ARCH_FP_REGISTER 6
#define ARCH_CALL_PUSHES 8
#define ARCH_ADDRESS_MASK (~0ULL)
#else
#define ARCH_TRIPLET "aarch64-linux-gnu"
#define ARCH_REGISTERS 32
#define ARCH_SP_REGISTER 31
#define ARCH_FP_REGISTER 29
#define ARCH_LINK_REGISTER 30
#define ARCH_CALL_PUSHES 0
/* Pointer authentication signs return addresses in the upper bits. */
#define ARCH_ADDRESS_MASK ((1ULL << 48) - 1)
#endif
