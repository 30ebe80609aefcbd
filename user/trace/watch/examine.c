// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/examine.h"

#include "trace/plug/plug.h"
#include "trace/process/targets.h"
#include "trace/watch/library.h"

/* A file that held no runtime is checked for new contents when it is mapped this much later. */
#define VERDICT_LIFE NS_PER_S
#define ANCESTORS_MAX 16

struct examination {
	struct planning *planning;
	struct libraries *libraries;
	struct traced_process *process;
	struct fs_context *fs; /* made when first needed; the process's own once it is adopted */
};

bool examine_is_due(const struct mapping *mapping)
{
	const struct file *file = mapping->file;

	return !mapping->examined && (file->library || !file->examined_at ||
				      mapping->since > file->examined_at + VERDICT_LIFE);
}

/* A process that is gone already was most likely in the same container as the one that ran it. */
static pid_t living_ancestor(const struct traced_process *process)
{
	pid_t pid = process->parent;

	for (int i = 0; i < ANCESTORS_MAX && pid && !procfs_is_running(pid); i++) {
		LOCK_PROCESSES();
		const struct traced_process *ancestor = process_find(pid, FOREVER);

		pid = ancestor ? ancestor->parent : 0;
	}
	return pid;
}

static struct fs_context *fs_of(struct examination *examination)
{
	if (!examination->fs)
		examination->fs = fs_context_create(examination->process->pid,
						    living_ancestor(examination->process));
	return examination->fs;
}

/* Copies the next mapping that @wanted accepts and marks, with a reference to its file. */
static bool take_mapping(struct traced_process *process, bool (*wanted)(struct mapping *mapping),
			 struct mapping *copy)
{
	LOCK_PROCESSES();

	vec_for_each(mapping, &process->mappings) {
		if (!wanted(mapping))
			continue;
		*copy = *mapping;
		file_get(copy->file);
		return true;
	}
	return false;
}

static bool claim_unexamined(struct mapping *mapping)
{
	bool is_due = examine_is_due(mapping);

	mapping->examined = true;
	return is_due;
}

static bool claim_unheld(struct mapping *mapping)
{
	if (mapping->holds_file || !mapping->file->inode)
		return false;
	mapping->holds_file = true;
	mapping->file->holders++;
	return true;
}

static void hold_file(struct examination *examination, const struct mapping *mapping)
{
	__auto_close int handle =
		mapping_find_file(examination->process->pid, examination->fs, mapping);
	struct stamp stamp = stamp_of(handle);
	struct file *file = mapping->file;
	LOCK_PROCESSES();

	if (handle >= 0)
		file_restamp(file, stamp);
	if (file->holders && file->handle < 0)
		file->handle = fcntl(handle, F_DUPFD_CLOEXEC, 0);
	file_put(file);
}

static void set_fs(struct traced_process *process, struct fs_context *fs)
{
	LOCK_PROCESSES();

	process->fs = fs;
}

/* Its stacks may have to be symbolised after it, or its container, is gone. */
static void adopt(struct examination *examination)
{
	struct mapping mapping;

	set_fs(examination->process, fs_of(examination));
	while (take_mapping(examination->process, claim_unheld, &mapping))
		hold_file(examination, &mapping);
}

/* The user's rights reach a home folder that NFS keeps from root, and ours reach all the rest. */
static int open_for_probing(const struct fs_context *fs, int handle)
{
	int fd = fs_reopen(NULL, handle);

	return fd < 0 ? fs_reopen(fs, handle) : fd;
}

static struct library *recognise(struct examination *examination, struct file *file, int handle)
{
	struct planning *planning = examination->planning;
	struct fs_context *fs = fs_of(examination);
	__auto_close int fd = open_for_probing(fs, handle);
	plan_list plans = {};
	int err = fd < 0 ? fd : planning_for_file(planning, fd, file->path, fs, &plans);

	if (inspector_failed(err) || (err == -ENOTSUP && !strstr(basename(file->path), ".so")))
		log_warning("not tracing %s in process %d: %s", file->path,
			    examination->process->pid, planning_strerror(err));
	if (err)
		return NULL;
	/* First, since the process may hit a probe and end as soon as there is one. */
	adopt(examination);
	return library_attach(examination->libraries, fd, file->path, &plans,
			      planning->options.is_late);
}

static bool is_unchanged(struct file *file, struct stamp stamp)
{
	LOCK_PROCESSES();

	file_restamp(file, stamp);
	return file->examined_at;
}

static struct library *judge(struct examination *examination, const struct mapping *mapping)
{
	struct file *file = mapping->file;
	__auto_close int handle =
		mapping_find_file(examination->process->pid, fs_of(examination), mapping);
	struct library *library = NULL;

	if (handle < 0)
		return NULL;
	if (!is_unchanged(file, stamp_of(handle)))
		library = library_find(examination->libraries, stamp_of(handle)) ?:
				  recognise(examination, file, handle);
	LOCK_PROCESSES();

	file->examined_at = now_ns();
	return file->library = library;
}

/* Lets each runtime find out what the process did with it before there were probes. */
static void scan_existing(struct examination *examination, const struct library *library,
			  const struct mapping *mapping)
{
	for (size_t i = 0; i < library->plans.count; i++) {
		const struct plan *plan = &library->plans.items[i];
		const struct planned_probe *probe = plan->probes;
		struct existing_process existing = { examination->process, plan,
						     &examination->planning->inspector,
						     examination->libraries->listener.decoder,
						     mapping->start - mapping->offset +
							     probe->offset - probe->site.address };

		if (runtimes[plan->runtime]->scan_existing && plan->probe_count &&
		    probe->offset - mapping->offset < mapping->end - mapping->start)
			runtimes[plan->runtime]->scan_existing(&existing);
	}
}

static void examine_mapping(struct examination *examination, const struct mapping *mapping)
{
	/* Only this thread sets it. */
	struct library *library = mapping->file->library ?: judge(examination, mapping);

	if (library) {
		adopt(examination);
		if (mapping->since < library->live_at && mapping->until == FOREVER)
			scan_existing(examination, library, mapping);
	}
	LOCK_PROCESSES();

	if (library)
		examination->process->mapped_runtime_at = MAX(mapping->since, 1);
	file_put(mapping->file);
}

static bool wants_fs(struct traced_process *process)
{
	LOCK_PROCESSES();

	return process->wants_fs;
}

void examine_process(struct planning *planning, struct libraries *libraries,
		     struct traced_process *process)
{
	struct examination examination = { planning, libraries, process, process->fs };
	struct mapping mapping;

	if (process->fs || wants_fs(process))
		adopt(&examination);
	else if (!targets_include(process->pid))
		return;
	while (take_mapping(process, claim_unexamined, &mapping))
		examine_mapping(&examination, &mapping);
	if (!process->fs)
		fs_context_free(examination.fs);
}
