/* SPDX-License-Identifier: BSD-2-Clause */
/* The host's architecture. Registers are numbered as in DWARF. */
#pragma once

#if defined(__x86_64__)
#define ARCH_TRIPLET "x86_64-linux-gnu"
#define ARCH_REGISTERS 16
#define ARCH_SP_REGISTER 7
#define ARCH_FP_REGISTER 6
/* Those that a call leaves as they were, a bit each. */
#define ARCH_KEPT_REGISTERS 0xf0c8ULL
#define ARCH_CALL_PUSHES 8
#define ARCH_ADDRESS_MASK (~0ULL)
#define ARCH_BREAKPOINT 0xcc
#define ARCH_BREAKPOINT_SIZE 1
#define ARCH_VALGRIND_SUFFIX "-amd64-linux"
#define ARCH_QEMU "qemu-x86_64"
#else
#define ARCH_TRIPLET "aarch64-linux-gnu"
#define ARCH_REGISTERS 32
#define ARCH_SP_REGISTER 31
#define ARCH_FP_REGISTER 29
#define ARCH_LINK_REGISTER 30
#define ARCH_KEPT_REGISTERS 0xbff80000ULL
#define ARCH_CALL_PUSHES 0
/* Pointer authentication signs return addresses in the upper bits. */
#define ARCH_ADDRESS_MASK ((1ULL << 48) - 1)
#define ARCH_BREAKPOINT 0xd42000a0
#define ARCH_BREAKPOINT_SIZE 4
#define ARCH_VALGRIND_SUFFIX "-arm64-linux"
#define ARCH_QEMU "qemu-aarch64"
#endif
