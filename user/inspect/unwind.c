// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/unwind.h"

#include <dwarf.h>
#include <signal.h>

#include "inspect/arch.h"

#define OPERANDS_MAX 8

static bool read_stack(const struct unwinder *unwinder, uint64_t address, __u64 *value)
{
	uint64_t at = address - unwinder->registers.sp;

	if (at > unwinder->stack_size || unwinder->stack_size - at < sizeof(*value))
		return false;
	memcpy(value, unwinder->stack + at, sizeof(*value));
	return true;
}

/* The operations that compilers and libc use in frames that a call can come from. */
static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count,
		     uint64_t frame_address, __u64 *result)
{
	__u64 operands[OPERANDS_MAX + 1] = {}, *top = operands;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		bool numbered = op->atom == DW_OP_bregx || op->atom == DW_OP_regx;
		uint64_t number = numbered ? op->number : (uint64_t)op->atom - DW_OP_breg0;

		if (top == operands + OPERANDS_MAX)
			return false;
		if (number < REGISTER_MAX)
			*++top = unwinder->registers.values[number] +
				 (numbered ? op->number2 : op->number);
		else if (op->atom == DW_OP_call_frame_cfa)
			*++top = frame_address;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom != DW_OP_stack_value &&
			 (op->atom != DW_OP_deref || !read_stack(unwinder, *top, top)))
			return false;
	}
	*result = *top;
	return top > operands;
}

enum recovery {
	RECOVERED,
	UNDEFINED,
	UNREADABLE
};

/* Leaves @value alone where the function has not changed the register. */
static enum recovery recover(const struct unwinder *unwinder, Dwarf_Frame *rules, int number,
			     uint64_t frame_address, __u64 *value)
{
	Dwarf_Op storage[3], *ops;
	__u64 result;
	size_t count;

	if (dwarf_frame_register(rules, number, storage, &ops, &count))
		return UNREADABLE;
	if (!count)
		return ops ? UNDEFINED : RECOVERED;
	if (!evaluate(unwinder, ops, count, frame_address, &result))
		return UNREADABLE;
	if (ops[count - 1].atom != DW_OP_stack_value && ops->atom != DW_OP_regx)
		return read_stack(unwinder, result, value) ? RECOVERED : UNREADABLE;
	*value = result;
	return RECOVERED;
}

static enum unwind_result follow_rules(struct unwinder *unwinder, Dwarf_Frame *rules)
{
	struct registers caller = unwinder->registers;
	__u64 frame_address, ip = 0;
	bool is_signal = false;
	int link = dwarf_frame_info(rules, NULL, NULL, &is_signal);
	Dwarf_Op *ops;
	size_t count;

	if (link < 0 || dwarf_frame_cfa(rules, &ops, &count) ||
	    !evaluate(unwinder, ops, count, 0, &frame_address))
		return UNWIND_LOST;
	if (link < REGISTER_MAX && !ARCH_CALL_PUSHES)
		ip = caller.values[link];
	switch (recover(unwinder, rules, link, frame_address, &ip)) {
	case UNDEFINED:
		return UNWIND_OUTERMOST;
	case UNREADABLE:
		return UNWIND_LOST;
	case RECOVERED:
		break;
	}
	caller.values[ARCH_SP_REGISTER] = frame_address;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		recover(unwinder, rules, i, frame_address, &caller.values[i]);
	caller.ip = ip;
	unwinder->registers = caller;
	unwinder->ip_is_exact = is_signal;
	return UNWIND_CALLER;
}

static enum unwind_result follow_frame_pointer(struct unwinder *unwinder)
{
	__u64 *values = unwinder->registers.values, frame = values[ARCH_FP_REGISTER];

	if (frame < values[ARCH_SP_REGISTER] ||
	    !read_stack(unwinder, frame + sizeof(frame), &unwinder->registers.ip) ||
	    !read_stack(unwinder, frame, &values[ARCH_FP_REGISTER]))
		return UNWIND_LOST;
	values[ARCH_SP_REGISTER] = frame + 2 * sizeof(frame);
	unwinder->ip_is_exact = false;
	return UNWIND_CALLER;
}

#ifdef __aarch64__
/*
 * The kernel's signal trampoline has no unwinding tables. A handler returns to it with sp at the
 * signal's frame, and the frame pointer at a record above it that repeats two saved registers.
 */
static bool leave_signal_frame(struct unwinder *unwinder)
{
	struct registers caller = unwinder->registers;
	uint64_t saved = caller.values[ARCH_SP_REGISTER] + sizeof(siginfo_t) +
			 offsetof(ucontext_t, uc_mcontext.regs);
	uint64_t record = caller.values[ARCH_FP_REGISTER];
	__u64 fp, link;

	for (int i = 0; i <= ARCH_REGISTERS; i++)
		if (!read_stack(unwinder, saved + i * sizeof(fp),
				i < ARCH_REGISTERS ? &caller.values[i] : &caller.ip))
			return false;
	if (record < saved + sizeof(mcontext_t) - sizeof(fp) ||
	    !read_stack(unwinder, record, &fp) ||
	    !read_stack(unwinder, record + sizeof(fp), &link) || !link ||
	    fp != caller.values[ARCH_FP_REGISTER] || link != caller.values[ARCH_LINK_REGISTER])
		return false;
	unwinder->registers = caller;
	unwinder->ip_is_exact = true;
	return true;
}
#else
/* libc's trampoline has unwinding tables. */
static bool leave_signal_frame(struct unwinder *unwinder __maybe_unused)
{
	return false;
}
#endif

enum unwind_result unwind_wild_call(struct unwinder *unwinder)
{
	__u64 *values = unwinder->registers.values;

#ifdef ARCH_LINK_REGISTER
	unwinder->registers.ip = values[ARCH_LINK_REGISTER] & ARCH_ADDRESS_MASK;
#else
	if (!read_stack(unwinder, values[ARCH_SP_REGISTER], &unwinder->registers.ip))
		return UNWIND_LOST;
	values[ARCH_SP_REGISTER] += ARCH_CALL_PUSHES;
#endif
	unwinder->ip_is_exact = false;
	return UNWIND_CALLER;
}

void unwind_restore_ip(struct unwinder *unwinder)
{
	struct registers *registers = &unwinder->registers;

	while (registers->ip == registers->trampoline && unwinder->next_displaced < DISPLACED_MAX)
		registers->ip = registers->displaced[unwinder->next_displaced++] ?: registers->ip;
}

enum unwind_result unwind_step(struct unwinder *unwinder, Dwarf_Frame *rules)
{
	enum unwind_result result = rules			 ? follow_rules(unwinder, rules) :
				    leave_signal_frame(unwinder) ? UNWIND_CALLER :
								   follow_frame_pointer(unwinder);

	unwind_restore_ip(unwinder);
	unwinder->registers.ip &= ARCH_ADDRESS_MASK;
	return result;
}
