// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in CPython: on paths that only an uncaught exception takes. */
#include "runtime/python/python.h"

/* How a PyMethodDef's function takes its arguments. */
#define METH_O 0x08
#define METH_FASTCALL 0x80
/* These bound the work on a file that was made to waste it. */
#define COPIES_MAX 32
#define INSTRUCTIONS_TO_CALL_MAX 16

struct method {
	uint64_t name, function;
	int32_t flags, padding;
	uint64_t doc;
};

/* Code at a fixed address names its strings outright, which scan_users() does not look for. */
static void find_absolute_users(struct elf_file *file, uint32_t address, address_set *users)
{
	uint64_t at = 0;

	for (int i = 0; i < COPIES_MAX && (at = elf_find_bytes(file, &address, 4, at)); i++)
		if (function_around(file, at).start)
			address_set_add(users, function_around(file, at).start);
}

/* Probes the call that each use of @string in @function is an argument of. */
static void plan_calls_with(struct planner *planner, uint64_t function, uint64_t string)
{
	listing code = scan_function(planner->file, function);
	size_t window = 0;

	vec_for_each(instruction, &code) {
		if ((instruction->data ?: instruction->constant) == string)
			window = INSTRUCTIONS_TO_CALL_MAX;
		if (window && instruction->kind == INSTRUCTION_CALL)
			plan_instruction(planner, "sys.excepthook", PYTHON_OP_AUDIT,
					 instruction->address);
		/* A compiler may share one call between two branches. */
		if (window && instruction->kind == INSTRUCTION_JUMP)
			vec_for_each(target, &code)
				if (target->address == instruction->target &&
				    target->kind == INSTRUCTION_CALL)
					plan_instruction(planner, "sys.excepthook", PYTHON_OP_AUDIT,
							 target->address);
		if (instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_JUMP)
			window = 0;
		window -= window > 0;
	}
	free(code.items);
}

/* Before it calls the hook, whichever that is, the interpreter raises this auditing event. */
static bool plan_audit(struct planner *planner)
{
	static const char event[] = "sys.excepthook";
	struct elf_file *file = planner->file;
	uint64_t string = 0;

	for (int i = 0; i < COPIES_MAX && CAN_SCAN_CODE &&
			(string = elf_find_bytes(file, event, sizeof(event), string));
	     i++) {
		address_set users = {};

		if (file->header->e_type == ET_EXEC)
			find_absolute_users(file, string, &users);
		if (!users.count)
			scan_users(file, string, 1, &users);
		vec_for_each(user, &users)
			plan_calls_with(planner, *user, string);
		free(users.items);
	}
	return planner->plan->probe_count;
}

static bool is_method(struct elf_file *file, uint64_t address, const char *name, int flags)
{
	const struct method *method = elf_at(file, address, sizeof(*method));

	return method && !memcmp(&method->flags, &flags, sizeof(flags)) &&
	       !strcmp(elf_string_at(file, elf_pointer(file, address)) ?: "", name);
}

/* The C function of a built-in, which only its module's table of methods leads to. */
static struct located find_method(struct elf_file *file, const char *name, int flags)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *data = &file->segments[i];

		if (data->p_type != PT_LOAD || !(data->p_flags & PF_W) ||
		    !elf_at_offset(file, data->p_offset, data->p_filesz))
			continue;
		for (uint64_t at = roundup(data->p_vaddr, 8); at - data->p_vaddr < data->p_filesz;
		     at += 8)
			if (is_method(file, at, name, flags))
				return (struct located){
					elf_pointer(file, at + offsetof(struct method, function)),
					BY_RELOCATION
				};
	}
	return (struct located){};
}

static void plan_method(struct planner *planner, const char *name, enum python_op op,
			struct located where)
{
	if (where.address)
		plan_function(planner, name, op, where, RETURN_UNSEEN);
	else
		plan_missing(planner, name, "this build of Python has it where it cannot be found");
}

void python_plan_hooks(struct planner *planner)
{
	if (!plan_audit(planner))
		plan_method(planner, "sys.__excepthook__", PYTHON_OP_HOOK,
			    find_method(planner->file, "excepthook", METH_FASTCALL));
	plan_method(planner, "threading.excepthook", PYTHON_OP_THREAD_HOOK,
		    find_method(planner->file, "_excepthook", METH_O));
}
