// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/interpreter.h"

#include <bpf/bpf.h>
#include <utlist.h>

#include "event/loss.h"
#include "python_records.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/links.h"
#include "trace/process/translator.h"

/* Of the files that no process is using. */
#define IDLE_FILES_MAX 32

/* A file that has been asked whether it is an interpreter. */
struct interpreter_file {
	uint32_t serial;
	struct plan *plan; /* NULL if it is none */
	uint32_t library;
	unsigned int users;
	struct interpreter_file *prev, *next;
};

/* One process's mapping of such a file. */
struct interpreter_use {
	struct traced_process *process;
	struct mapping mapping; /* its file is held only while is_being_placed */
	struct interpreter_file *file;
	struct links *links;
	bool is_being_placed, has_entry;
	struct interpreter_use *prev, *next;
};

/* Any program may have it linked in. A shared one is taken to have kept its name. */
static bool may_be_interpreter(const struct mapping *mapping)
{
	const char *name = basename(mapping->file->path);

	return mapping->until == FOREVER && mapping->file->inode &&
	       (starts_with(name, "libpython") || !strstr(name, ".so"));
}

static bool is_claimed(const struct interpreters *interpreters,
		       const struct traced_process *process, const struct mapping *mapping)
{
	const struct interpreter_use *use;

	DL_FOREACH(interpreters->uses, use)
		if (use->process == process && use->mapping.start == mapping->start &&
		    use->mapping.since == mapping->since)
			return true;
	return false;
}

static bool uses_runtime(const struct traced_process *process)
{
	vec_for_each(mapping, &process->mappings)
		if (mapping->file->library && mapping->until == FOREVER)
			return process->fs && process->listed;
	return false;
}

static void use_file(struct interpreters *interpreters, struct interpreter_use *use,
		     struct interpreter_file *file)
{
	use->file = file;
	file->users++;
	DL_PREPEND(interpreters->files, file);
}

/* The next mapping that has not been looked at, or NULL. */
static struct interpreter_use *claim(struct interpreters *interpreters, struct watch_job *job)
{
	LOCK_PROCESSES();
	struct traced_process *process = job->process;
	struct interpreter_file *file;
	struct interpreter_use *use;

	if (!uses_runtime(process))
		return NULL;
	vec_for_each(mapping, &process->mappings) {
		if (!may_be_interpreter(mapping) || is_claimed(interpreters, process, mapping))
			continue;
		use = xzalloc(sizeof(*use));
		*use = (struct interpreter_use){ process_get(process), *mapping,
						 .is_being_placed = true };
		DL_PREPEND(interpreters->uses, use);
		file_get(mapping->file);
		schedule_step(job, mapping->file, mapping->file->path);
		DL_SEARCH_SCALAR(interpreters->files, file, serial, mapping->file->serial);
		if (file) {
			DL_DELETE(interpreters->files, file);
			use_file(interpreters, use, file);
		}
		return use;
	}
	return NULL;
}

static int recognise(struct interpreters *interpreters, struct planning *planning,
		     struct libraries *libraries, struct interpreter_use *use, int handle)
{
	const char *path = use->mapping.file->path;
	__auto_close int fd = fs_reopen_anyhow(use->process->fs, handle);
	struct interpreter_file *file;
	plan_list plans = {};
	int err = fd < 0 ? fd : planning_for_interpreter(planning, fd, use->process->fs, &plans);

	if (err && err != -ENODATA && err != -ENOEXEC && err != -ENOTSUP)
		return err;
	file = xcopy(&(struct interpreter_file){ .plan = plans.items }, sizeof(*file));
	for (uint32_t i = 0; file->plan && i < file->plan->missing_count; i++)
		loss_admit("library", 0, "%s (%s) is traced without %s: %s", path,
			   file->plan->product, file->plan->missing[i].name,
			   file->plan->missing[i].remedy);
	LOCK_LIBRARIES(libraries);

	if (file->plan) {
		file->library = ++libraries->last_id;
		libraries->listener.learn_plan(libraries->listener.decoder, file->library,
					       file->plan);
	}
	LOCK_PROCESSES();

	file->serial = use->mapping.file->serial;
	use_file(interpreters, use, file);
	return 0;
}

static bool is_translated(pid_t pid)
{
	LOCK_PROCESSES();

	return translators_include(pid);
}

static int serve(struct interpreter_use *use, int handle, bool with_probes)
{
	const struct python_notes *notes = (const void *)use->file->plan->notes;
	const struct mapping *mapping = &use->mapping;
	uint64_t bias = mapping->start - mapping->offset + notes->code_offset - notes->code_address;
	struct links_request request = { handle, .library = use->file->library, use->process->pid,
					 use->process->fs->rights.uid };
	struct python_layout layout = notes->layout;

	/* Only the mapping that the code begins in tells the bias. */
	if (!layout.minor || notes->code_offset - mapping->offset >= mapping->end - mapping->start)
		return 0;
	layout.runtime += bias;
	layout.code_type += bias;
	if (bpf_map_update_elem(kernel_map("interpreters"), &request.pid, &layout, BPF_ANY))
		return -errno;
	use->has_entry = true;
	if (!with_probes || is_translated(request.pid))
		return 0;
	use->links = handle < 0 ? NULL : links_create(&request, use->file->plan);
	if (!use->links)
		return handle < 0 ? handle : -errno;
	log_verbose("probing Python in process %d: %s is %s", request.pid, mapping->file->path,
		    use->file->plan->product);
	LOCK_PROCESSES();

	use->process->interpreter_probed_at = now_ns();
	return 0;
}

static int place(struct interpreters *interpreters, struct planning *planning,
		 struct libraries *libraries, struct interpreter_use *use)
{
	__auto_close int handle =
		mapping_find_file(use->process->pid, use->process->fs, &use->mapping);
	int err = use->file ? 0 : recognise(interpreters, planning, libraries, use, handle);

	return err || !use->file->plan ? err : serve(use, handle, !libraries->without_probes);
}

void interpreters_examine(struct interpreters *interpreters, struct planning *planning,
			  struct libraries *libraries, struct watch_job *job)
{
	pid_t pid = job->process->pid;

	for (struct interpreter_use *use; (use = claim(interpreters, job));) {
		int err = place(interpreters, planning, libraries, use);
		const char *path = use->mapping.file->path;

		/* Most programs are not Python, and have lost nothing. */
		if (err && (use->file || strstr(basename(path), "python")) &&
		    procfs_is_running(pid))
			loss_admit(
				"probe", pid,
				"uncaught exceptions of process %d are not seen: cannot probe %s: %s",
				pid, path,
				use->file ? links_strerror(err) : planning_strerror(err));
		LOCK_PROCESSES();

		use->is_being_placed = false;
		job->file = NULL;
		file_put(use->mapping.file);
	}
}

static bool has_entry(const struct interpreters *interpreters, pid_t pid)
{
	const struct interpreter_use *use;

	DL_FOREACH(interpreters->uses, use)
		if (use->process->pid == pid && (use->is_being_placed || use->has_entry))
			return true;
	return false;
}

/* Moves what is no longer needed to @ended. */
static void take_ended(struct interpreters *interpreters, struct interpreters *ended, bool all)
{
	struct interpreter_file *file, *next_file;
	struct interpreter_use *use, *next;
	size_t idle = 0;
	LOCK_PROCESSES();

	DL_FOREACH_SAFE(interpreters->uses, use, next) {
		if (use->is_being_placed || (use->process->listed && !all))
			continue;
		DL_DELETE(interpreters->uses, use);
		DL_APPEND(ended->uses, use);
		/* Its number may be another's by now. */
		if (use->has_entry && !has_entry(interpreters, use->process->pid))
			bpf_map_delete_elem(kernel_map("interpreters"), &use->process->pid);
		if (use->file)
			use->file->users--;
		process_put(use->process);
	}
	DL_FOREACH_SAFE(interpreters->files, file, next_file) {
		if (file->users || (++idle <= IDLE_FILES_MAX && !all))
			continue;
		DL_DELETE(interpreters->files, file);
		DL_APPEND(ended->files, file);
	}
}

void interpreters_sweep(struct interpreters *interpreters, struct libraries *libraries, bool all)
{
	struct interpreter_file *file, *next_file;
	struct interpreter_use *use, *next;
	struct interpreters ended = {};

	take_ended(interpreters, &ended, all);
	DL_FOREACH_SAFE(ended.uses, use, next) {
		if (use->links)
			links_remove(use->links);
		free(use);
	}
	DL_FOREACH_SAFE(ended.files, file, next_file) {
		if (file->plan && !all)
			libraries->listener.learn_plan(libraries->listener.decoder, file->library,
						       NULL);
		free(file->plan);
		free(file);
	}
}
