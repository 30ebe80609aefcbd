/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* arm64: the registers that a uprobe sees. Their layout is the stable one of ptrace. */
#pragma once

struct pt_regs {
	__u64 x[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 system_call;
};

#define REG_IP(regs) ((regs)->pc)
#define REG_SP(regs) ((regs)->sp)
#define REG_SIXTH_ARGUMENT(regs) ((regs)->x[5])
#define REG_RESULT(regs) ((regs)->x[0])
/* What returning from a function adds to the stack pointer. */
#define RETURN_POPS 0

static inline __attribute__((always_inline)) bool is_in_system_call(const struct pt_regs *regs)
{
	return regs->system_call >= 0;
}

/* Where a signal is delivered, the kernel has already wiped out the system call. */
static inline __attribute__((always_inline)) int was_woken(const struct pt_regs *regs
							   __attribute__((unused)))
{
	return -1;
}

static inline __attribute__((always_inline)) void copy_arguments(__u64 *to, struct pt_regs *regs)
{
#pragma unroll
	for (int i = 0; i < 5; i++)
		to[i] = ((volatile struct pt_regs *)regs)->x[i];
}

/* In DWARF's numbering. */
static inline __attribute__((always_inline)) void copy_registers(__u64 *to, struct pt_regs *regs)
{
#pragma unroll
	for (int i = 0; i < 31; i++)
		to[i] = ((volatile struct pt_regs *)regs)->x[i];
	to[31] = regs->sp;
}
