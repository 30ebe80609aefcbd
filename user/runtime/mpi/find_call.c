// SPDX-License-Identifier: BSD-2-Clause
/* In the inspector: finds the MPI call on a stack. */
#include <fnmatch.h>

#include "inspect/callee.h"
#include "inspect/instructions.h"
#include "inspect/symbols.h"
#include "runtime/mpi/names.h"
#include "runtime/mpi/wait.h"

#define THUNK_SIZE_MAX 16

/* Every binding ends up in a C function, and the standard keeps programs from using its names. */
static bool is_c_function(const char *symbol)
{
	return symbol &&
	       !fnmatch("@(?(P)MPI?(X)|internal)_[[:upper:]][[:lower:]]*", symbol, FNM_EXTMATCH);
}

static bool take_name(struct mpi_call *call, const char *symbol, size_t level, bool is_own)
{
	/* It is all that a `return MPI_Finalize()` in main() leaves on the stack. */
	bool finalizes = symbol && !strcmp(symbol, "ompi_mpi_finalize");
	__auto_free char *name = NULL;

	if (!finalizes && !is_c_function(symbol))
		return false;
	name = mpi_standard_name(finalizes ? "MPI_Finalize" : symbol);
	copy_string(call->function, name);
	call->level = level;
	call->is_own = is_own;
	/* A compiler's copy of a function, such as NAME.constprop.0, may have fewer. */
	call->has_arguments = !strchr(symbol, '.');
	return true;
}

static bool is_in_call(const struct unwound *stack, struct mpi_call *call, size_t level)
{
	struct level_code code;

	return stack_code(stack, level, &code) &&
	       take_name(call, stack_symbol(&code, code.instruction), level, true);
}

/* The call instruction has the name even where a tail call has taken the function off the stack. */
static bool makes_call(const struct unwound *stack, struct mpi_call *call, size_t level)
{
	struct level_code code;
	struct callee callee;

	if (stack->levels[level].is_exact || !stack_code(stack, level, &code))
		return false;
	callee = callee_before(code.file, code.instruction + 1);
	return take_name(call, callee.address ? stack_symbol(&code, callee.address) : callee.import,
			 level, false);
}

/* Some libraries' public functions only jump to hidden ones, which may have no name. */
static bool is_behind_thunk(const struct unwound *stack, struct mpi_call *call, size_t level)
{
	const struct symbol_table *exported;
	struct level_code code;
	uint64_t start;

	if (!stack_code(stack, level, &code) || !symbol_function(code.file, "PMPI_Init"))
		return false;
	exported = &code.file->dynsym;
	start = function_around(code.file, code.instruction).start;
	for (size_t i = 0; i < exported->count && start; i++) {
		const Elf64_Sym *symbol = &exported->symbols[i];
		struct extent thunk = { symbol->st_value, symbol->st_value + symbol->st_size };
		listing jump = symbol->st_size <= THUNK_SIZE_MAX &&
					       ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ?
				       disassemble(code.file, thunk) :
				       (listing){};
		bool leads_there =
			jump.count && jump.items[jump.count - 1].target == start &&
			(jump.count == 1 || (jump.count == 2 && jump.items->keeps_call_state));

		free(jump.items);
		if (leads_there && take_name(call, symbol_name(exported, symbol), level, true))
			return true;
	}
	return false;
}

bool mpi_find_call(const struct unwound *stack, struct mpi_call *call)
{
	size_t caller = 0;

	while (caller + 1 < stack->count &&
	       stack->levels[caller].values[ARCH_SP_REGISTER] != stack->input->caller_sp)
		caller++;
	for (size_t level = caller + 1; level--;)
		if (makes_call(stack, call, level) || (level && is_in_call(stack, call, level - 1)))
			return true;
	for (size_t level = caller; level--;)
		if (is_behind_thunk(stack, call, level))
			return true;
	for (size_t level = caller; level < stack->count; level++)
		if (is_in_call(stack, call, level) || makes_call(stack, call, level))
			return true;
	return false;
}
