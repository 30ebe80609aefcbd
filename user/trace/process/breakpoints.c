// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/breakpoints.h"

#include <sys/ptrace.h>

#include "inspect/arch.h"
#include "trace/kernel/links.h"
#include "trace/process/process.h"
#include "trace/process/proxy.h"

struct repair {
	uint64_t address;
	uint32_t code;
};

struct cleaning {
	pid_t pid;
	struct fs_context *fs; /* made when first needed */
	int memory, error;
	bool maps_probed_file;
	VEC(struct repair) repairs; /* of the mapping at hand */
};

static bool has_breakpoint(const struct cleaning *cleaning, uint64_t address)
{
	uint32_t code = 0;

	return read_at(cleaning->memory, address, &code, ARCH_BREAKPOINT_SIZE) &&
	       code == ARCH_BREAKPOINT;
}

/* The bytes come from the very file that is mapped, so no user can choose them for another. */
static int add_repair(struct cleaning *cleaning, const struct mapping_notice *mapping,
		      uint64_t offset, int *file)
{
	struct repair repair = { .address = mapping->start + offset - mapping->offset };

	if (!has_breakpoint(cleaning, repair.address))
		return 0;
	if (*file < 0) {
		__auto_free char *link =
			procfs_mapping_link(cleaning->pid, mapping->start, mapping->end);
		__auto_close int handle = -1;

		cleaning->fs = cleaning->fs ?: fs_context_create(cleaning->pid, 0);
		handle = fs_find_outside(cleaning->fs, link, mapping->device, mapping->inode);
		*file = fs_reopen_anyhow(cleaning->fs, handle);
	}
	/* If the mapping has changed meanwhile, its notice brings us back. */
	if (*file < 0)
		return *file == -ENOENT || *file == -ESTALE ? 0 : *file;
	errno = EIO;
	if (!read_at(*file, offset, &repair.code, ARCH_BREAKPOINT_SIZE))
		return -errno;
	if (repair.code != ARCH_BREAKPOINT)
		*vec_add(&cleaning->repairs) = repair;
	return 0;
}

static int write_repairs(const struct cleaning *cleaning)
{
	vec_for_each(repair, &cleaning->repairs)
		if (has_breakpoint(cleaning, repair->address) &&
		    pwrite(cleaning->memory, &repair->code, ARCH_BREAKPOINT_SIZE,
			   (off_t)repair->address) < 0)
			return -errno;
	return 0;
}

/*
 * With proc_mem.force_override=ptrace, only a process's tracer may write to its code. Seizing does
 * not stop it. Detaching would, so the tracer is a child that just ends.
 */
static int write_repairs_as_tracer(const void *input, struct stat *status __maybe_unused)
{
	const struct cleaning *cleaning = input;

	return ptrace(PTRACE_SEIZE, cleaning->pid, NULL, NULL) ? -errno : write_repairs(cleaning);
}

static void clean_mapping(const struct mapping_notice *mapping, void *context)
{
	address_set offsets = mapping->inode ? links_offsets_in(mapping->inode) : (address_set){};
	struct cleaning *cleaning = context;
	__auto_close int file = -1;
	int err;

	cleaning->maps_probed_file |= offsets.count > 0;
	cleaning->repairs.count = 0;
	vec_for_each(offset, &offsets)
		if (*offset - mapping->offset < mapping->end - mapping->start)
			cleaning->error =
				add_repair(cleaning, mapping, *offset, &file) ?: cleaning->error;
	free(offsets.items);
	err = write_repairs(cleaning);
	if (err == -EIO)
		err = proxy_run(NULL, write_repairs_as_tracer, cleaning, &(struct stat){});
	cleaning->error = err ?: cleaning->error;
}

int breakpoints_remove(pid_t pid, bool *maps_probed_file)
{
	__auto_free char *path = xformat("/proc/%d/mem", pid);
	struct cleaning cleaning = { .pid = pid, .memory = open(path, O_RDWR | O_CLOEXEC) };
	int err = cleaning.memory < 0 ? -errno : procfs_each_mapping(pid, clean_mapping, &cleaning);

	fs_context_free(cleaning.fs);
	close_descriptor(&cleaning.memory);
	free(cleaning.repairs.items);
	*maps_probed_file = cleaning.maps_probed_file;
	return err ?: cleaning.error;
}
