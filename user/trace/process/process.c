// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/process.h"

#include "event/loss.h"
#include "inspect/inspect_fn.h"

#define MAPPINGS_MAX 8192
/* A JIT compiler makes any number of these, and they have no names to give. */
#define MAPPINGS_MAX_IF_ANONYMOUS 1024

pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;

static struct traced_process *processes;
static uint64_t forgotten_before;

static int held_handle(const struct file *file)
{
	LOCK_PROCESSES();

	return fcntl(file->handle, F_DUPFD_CLOEXEC, 0);
}

int mapping_find_file(pid_t pid, const struct fs_context *fs, const struct mapping *mapping)
{
	__auto_free char *link = procfs_mapping_link(pid, mapping->start, mapping->end);
	const struct file *file = mapping->file;
	int handle = held_handle(file), cause = -ENOENT;

	/* The link reaches even a deleted file, but only while it is mapped just so. */
	if (handle < 0)
		handle = fs_find_outside(fs, link, file->device, file->inode);
	if (handle < 0) {
		cause = is_shortage(handle) ? handle : cause;
		handle = fs_find(fs, file->path, file->device, file->inode);
	}
	/* It may have been mapped before the process changed its root. */
	if (handle < 0) {
		cause = handle == -ESTALE || handle == -ENOENT ? cause : handle;
		handle = fs_find_outside(fs, file->path, file->device, file->inode);
	}
	return handle >= 0 || is_shortage(handle) ? handle : cause;
}

static void release_mapping(const struct mapping *mapping)
{
	struct file *file = mapping->file;

	if (mapping->holds_file && !--file->holders) {
		close_descriptor(&file->handle);
		file->handle = -1;
	}
	file_put(file);
}

static void drop_forgotten_mappings(struct traced_process *process)
{
	size_t kept = 0;

	vec_for_each(mapping, &process->mappings) {
		if (mapping->until < forgotten_before)
			release_mapping(mapping);
		else
			process->mappings.items[kept++] = *mapping;
	}
	process->mappings.count = kept;
}

void process_forget_before(uint64_t time)
{
	forgotten_before = time;
}

struct traced_process *process_find(pid_t pid, uint64_t time)
{
	struct traced_process *process;

	HASH_FIND_INT(processes, &pid, process);
	while (process && process->born > time)
		process = process->predecessor;
	return process;
}

struct traced_process *process_add(pid_t pid, uint64_t born, const struct traced_process *parent)
{
	struct traced_process *process = xzalloc(sizeof(*process));

	*process = (struct traced_process){
		.pid = pid, .born = born, .references = 1, .listed = true, .ended_at = FOREVER
	};
	HASH_REPLACE_INT(processes, pid, process, process->predecessor);
	if (process->predecessor)
		process->predecessor->ended_at = MIN(process->predecessor->ended_at, born);
	if (!parent)
		return process;
	process->parent = parent->pid;
	vec_for_each(mapping, &parent->mappings) {
		struct mapping *copy;

		if (mapping->until != FOREVER)
			continue;
		copy = vec_add(&process->mappings);
		*copy = *mapping;
		copy->examined = true;
		copy->holds_file = false;
		file_get(copy->file);
	}
	return process;
}

void process_exec(struct traced_process *process, uint64_t time)
{
	process->exec_time = time;
	vec_for_each(mapping, &process->mappings)
		mapping->until = MIN(mapping->until, time);
}

struct mapping *process_map(struct traced_process *process, const struct mapping_notice *notice,
			    uint64_t time)
{
	struct mapping new = { notice->start,
			       notice->end,
			       notice->offset,
			       time,
			       FOREVER,
			       NULL,
			       .examined = !notice->inode };

	drop_forgotten_mappings(process);
	/* The kernel reports no unmapping: a mapping ends when another takes its place. */
	vec_for_each(old, &process->mappings) {
		const struct file *file = old->file;

		if (old->until != FOREVER || old->end <= new.start || new.end <= old->start)
			continue;
		if (file->inode != notice->inode || file->device != notice->device ||
		    old->start - old->offset != new.start - new.offset ||
		    (notice->generation && file->generation &&
		     file->generation != notice->generation))
			old->until = time ?: now_ns();
		else if (old->start <= new.start &&new.end <= old->end)
			return NULL;
	}
	if (process->mappings.count >= (notice->inode ? MAPPINGS_MAX : MAPPINGS_MAX_IF_ANONYMOUS))
		return NULL;
	if (process->mappings.count == MAPPINGS_MAX - 1)
		loss_admit("process", process->pid,
			   "process %d has mapped %d pieces of code; later ones are not looked at",
			   process->pid, MAPPINGS_MAX);
	new.file = file_of(notice);
	return memcpy(vec_add(&process->mappings), &new, sizeof(new));
}

struct mapping *process_mapping_at(const struct traced_process *process, uint64_t address,
				   uint64_t time)
{
	vec_for_each(mapping, &process->mappings)
		if (mapping_is_live(mapping, time) && mapping->start <= address &&
		    address < mapping->end)
			return mapping;
	return NULL;
}

void process_put(struct traced_process *process)
{
	if (--process->references)
		return;
	vec_for_each(mapping, &process->mappings)
		release_mapping(mapping);
	free(process->mappings.items);
	fs_context_free(process->fs);
	free(process);
}

void process_unlist(struct traced_process *process)
{
	struct traced_process *newer;

	if (!process->listed)
		return;
	HASH_FIND_INT(processes, &process->pid, newer);
	if (newer == process) {
		HASH_DEL(processes, process);
		if (process->predecessor)
			HASH_ADD_INT(processes, pid, process->predecessor);
	}
	for (; newer && newer != process; newer = newer->predecessor)
		if (newer->predecessor == process)
			newer->predecessor = process->predecessor;
	process->listed = false;
	process_put(process);
}

void process_each(void (*visit)(struct traced_process *process, void *context), void *context)
{
	VEC(struct traced_process *) all = {};

	for (struct traced_process *newest = processes; newest; newest = newest->hh.next)
		for (struct traced_process *process = newest; process;
		     process = process->predecessor)
			*vec_add(&all) = process;
	vec_for_each(process, &all) {
		drop_forgotten_mappings(*process);
		visit(*process, context);
	}
	free(all.items);
}
