// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/probe_check.h"

#include "event/loss.h"
#include "inspect/arch.h"
#include "trace/process/translator.h"

static bool is_unprobed(int memory, const struct mapping *mapping,
			const struct planned_probe *probe)
{
	uint64_t into = probe->offset - mapping->offset;
	uint32_t code = 0;

	return into < mapping->end - mapping->start &&
	       read_at(memory, mapping->start + into, &code, ARCH_BREAKPOINT_SIZE) &&
	       code == probe->code;
}

static bool is_still_mapped(pid_t pid, const struct fs_context *fs, const struct mapping *mapping)
{
	__auto_free char *link = procfs_mapping_link(pid, mapping->start, mapping->end);
	__auto_close int handle =
		fs_find_outside(fs, link, mapping->file->device, mapping->file->inode);
	LOCK_PROCESSES();

	/* A translator's loss is admitted where it is caused, and so is a released library's. */
	return handle >= 0 && !translators_include(pid) && mapping->file->library;
}

static bool is_debugged(pid_t pid)
{
	pid_t tracer = (pid_t)procfs_status_number(pid, "TracerPid", 0);
	struct task_status status;

	return tracer && procfs_task_status(tracer, tracer, &status) &&
	       (strstr(status.name, "gdb") || strstr(status.name, "lldb"));
}

static void warn_of_breakpoints(pid_t pid, const struct library *library)
{
	struct buf names = {};

	vec_for_each(plan, &library->plans)
		for (uint32_t i = 0; i < plan->probe_count; i++)
			if (plan->probes[i].is_at_entry)
				buf_printf(&names, "%s%s", names.size ? ", " : "",
					   plan->probes[i].name);
	if (names.size && is_debugged(pid))
		log_warning(
			"process %d is being debugged, and will not stop at a breakpoint on the first instruction of these functions of %s (break in their caller instead): %s",
			pid, library->path, buf_string(&names));
	buf_free(&names);
}

void probe_check(pid_t pid, const struct fs_context *fs, const struct library *library,
		 const struct mapping *mapping)
{
	__auto_free char *path = xformat("/proc/%d/mem", pid);
	__auto_close int memory = open(path, O_RDONLY | O_CLOEXEC);

	warn_of_breakpoints(pid, library);
	for (size_t i = 0; i < library->plans.count; i++) {
		const struct plan *plan = &library->plans.items[i];

		for (uint32_t j = 0; j < plan->probe_count && library->attached[i].links; j++) {
			if (!is_unprobed(memory, mapping, &plan->probes[j]))
				continue;
			if (is_still_mapped(pid, fs, mapping) &&
			    is_unprobed(memory, mapping, &plan->probes[j]))
				loss_admit(
					"probe", pid,
					"the probes of %s have not taken effect in process %d, whose mapping is shared, writable or of an older file",
					library->path, pid);
			return;
		}
	}
}
