/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* x86-64: the registers that a uprobe sees. Their layout is the stable one of ptrace. */
#pragma once

struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

#define REG_IP(regs) ((regs)->ip)
#define REG_SP(regs) ((regs)->sp)
#define REG_SIXTH_ARGUMENT(regs) ((regs)->r9)
#define REG_RESULT(regs) ((regs)->ax)
/* What returning from a function adds to the stack pointer. */
#define RETURN_POPS 8

static inline __attribute__((always_inline)) bool is_in_system_call(const struct pt_regs *regs)
{
	/* From Linux 6.11 a uprobe may be one of these two. */
	const __u64 uretprobe = 335, uprobe = 336;

	return (__s64)regs->orig_ax >= 0 && regs->orig_ax != uretprobe && regs->orig_ax != uprobe;
}

/* Where a signal is delivered: 1 if it has woken the thread, 0 if not, and -1 if nothing tells. */
static inline __attribute__((always_inline)) int was_woken(const struct pt_regs *regs)
{
	const __s64 interrupted = -4, first_restart = -516, last_restart = -512;
	__s64 result = (__s64)regs->ax;

	return is_in_system_call(regs) &&
	       (result == interrupted || (result >= first_restart && result <= last_restart));
}

static inline __attribute__((always_inline)) void copy_arguments(__u64 *to, struct pt_regs *regs)
{
	to[0] = regs->di;
	to[1] = regs->si;
	to[2] = regs->dx;
	to[3] = regs->cx;
	to[4] = regs->r8;
}

/* In DWARF's numbering. */
static inline __attribute__((always_inline)) void copy_registers(__u64 *to, struct pt_regs *regs)
{
	to[0] = regs->ax;
	to[1] = regs->dx;
	to[2] = regs->cx;
	to[3] = regs->bx;
	to[4] = regs->si;
	to[5] = regs->di;
	to[6] = regs->bp;
	to[7] = regs->sp;
	to[8] = regs->r8;
	to[9] = regs->r9;
	to[10] = regs->r10;
	to[11] = regs->r11;
	to[12] = regs->r12;
	to[13] = regs->r13;
	to[14] = regs->r14;
	to[15] = regs->r15;
}
