// SPDX-License-Identifier: BSD-2-Clause
/* Where the probes go in CPython: on paths that only an uncaught exception takes. */
#include "inspect/string_calls.h"
#include "runtime/python/python.h"

/* How a PyMethodDef's function takes its arguments. */
#define METH_O 0x08
#define METH_FASTCALL 0x80

struct method {
	uint64_t name, function;
	int32_t flags, padding;
	uint64_t doc;
};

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
	/*
	 * Before it calls the hook, whichever that is, the interpreter raises this auditing event.
	 */
	if (!plan_calls_with(planner, "sys.excepthook", PYTHON_OP_AUDIT, "sys.excepthook"))
		plan_method(planner, "sys.__excepthook__", PYTHON_OP_HOOK,
			    find_method(planner->file, "excepthook", METH_FASTCALL));
	plan_method(planner, "threading.excepthook", PYTHON_OP_THREAD_HOOK,
		    find_method(planner->file, "_excepthook", METH_O));
}
