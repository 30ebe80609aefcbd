// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/examine.h"

#include "event/loss.h"
#include "trace/plug/plug.h"
#include "trace/process/targets.h"
#include "trace/process/translator.h"
#include "trace/watch/probe_check.h"
#include "trace/watch/remembered.h"
#include "trace/watch/retry.h"

/* A file that held no runtime is checked for new contents when it is mapped this much later. */
#define VERDICT_LIFE NS_PER_S
#define ANCESTORS_MAX 16

struct examination {
	struct planning *planning;
	struct libraries *libraries;
	struct watch_job *job;
	struct traced_process *process;
	struct fs_context *fs; /* made when first needed */
	bool owns_fs;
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
	const struct traced_process *process = examination->process;

	if (!examination->fs) {
		examination->fs = fs_context_create(process->pid, living_ancestor(process));
		examination->owns_fs = true;
	}
	return examination->fs;
}

/* Copies the next mapping that @wanted accepts and marks, with a reference to its file. */
static bool take_mapping(struct examination *examination, bool (*wanted)(struct mapping *mapping),
			 struct mapping *copy)
{
	LOCK_PROCESSES();

	vec_for_each(mapping, &examination->process->mappings) {
		if (!wanted(mapping))
			continue;
		*copy = *mapping;
		file_get(copy->file);
		schedule_step(examination->job, copy->file, copy->file->path);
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
	struct file *file = mapping->file;
	struct stamp stamp;
	int err = stamp_of(examination->fs, handle, &stamp);
	LOCK_PROCESSES();

	if (!err)
		file_restamp(file, stamp);
	if (!err && file->holders && file->handle < 0)
		file->handle = fcntl(handle, F_DUPFD_CLOEXEC, 0);
	file_put(file);
}

static bool hand_over_fs(struct examination *examination)
{
	struct traced_process *process = examination->process;
	struct fs_context *fs = fs_of(examination);
	LOCK_PROCESSES();

	if (process->fs)
		return true;
	if (fs->error) {
		if (!process->is_adoption_owed)
			loss_admit(
				"process", process->pid,
				"cannot look at process %d for now: %s; its rank or its frames may be missing",
				process->pid, strerror(-fs->error));
		process->wants_fs = process->is_adoption_owed = true;
		return false;
	}
	process->fs = fs;
	process->is_adoption_owed = examination->owns_fs = false;
	return true;
}

/* Its stacks may have to be symbolised after it, or its container, is gone. */
static void adopt(struct examination *examination)
{
	struct mapping mapping;

	if (!hand_over_fs(examination))
		return;
	while (take_mapping(examination, claim_unheld, &mapping))
		hold_file(examination, &mapping);
}

static void note_plans(struct examination *examination, struct file *file, const plan_list *plans)
{
	LOCK_PROCESSES();

	schedule_step(examination->job, file, file->path);
	file->user = examination->fs->rights.uid;
	file->probes_wanted = 0;
	vec_for_each(plan, plans)
		file->probes_wanted += plan->probe_count;
}

static int recognise(struct examination *examination, struct file *file, int handle,
		     struct library **library)
{
	struct fs_context *fs = fs_of(examination);
	__auto_close int fd = fs_reopen_anyhow(fs, handle);
	struct library_source source = { fd, fs, file->path,
					 .is_late = examination->planning->options.is_late };
	plan_list plans;
	int err =
		fd < 0 ? fd : planning_for_file(examination->planning, fd, file->path, fs, &plans);

	if (err)
		return err;
	/* New probes would be of no use to it, and might catch it before they are taken out. */
	if (translators_admit(examination->process->pid)) {
		free(plans.items);
		return -ECANCELED;
	}
	/* First, since the process may hit a probe and end as soon as there is one. */
	adopt(examination);
	note_plans(examination, file, &plans);
	err = library_attach(examination->libraries, &source, &plans, library);
	if (!err && source.is_late && (*library)->is_outside && !(*library)->is_known)
		remembered_add((*library)->path, &fs->rights);
	return err;
}

/* Whether the last verdict on the file still holds. @stamp is NULL if the file is out of reach. */
static bool keeps_verdict(struct file *file, const struct stamp *stamp)
{
	LOCK_PROCESSES();

	if (stamp)
		file_restamp(file, *stamp);
	if (!file->examined_at && (stamp || !file->library))
		return false;
	file->examined_at = stamp ? now_ns() : file->examined_at;
	return true;
}

/* Returns a reference to the library that the mapped file is, or NULL. */
static struct library *judge(struct examination *examination, const struct mapping *mapping)
{
	struct libraries *libraries = examination->libraries;
	struct fs_context *fs = fs_of(examination);
	__auto_close int handle = mapping_find_file(examination->process->pid, fs, mapping);
	struct file *file = mapping->file;
	struct library *library = NULL;
	struct stamp stamp;
	int err = stamp_of(fs, handle, &stamp);

	if (keeps_verdict(file, err ? NULL : &stamp))
		return library_of(libraries, file);
	if (!err)
		library = library_find(libraries, stamp);
	if (!err && !library)
		err = recognise(examination, file, handle, &library);
	if (err == -ECANCELED)
		return NULL;
	if (!err || err == -ENODATA || err == -ENOEXEC ||
	    retry_note_failure(examination->process->pid, file, fs->error ?: err))
		library_assign(libraries, library, file);
	return library;
}

/* Lets each runtime find out what the process did with it before there were probes. */
static void scan_existing(struct examination *examination, const struct library *library,
			  const struct mapping *mapping)
{
	vec_for_each(plan, &library->plans) {
		const struct planned_probe *probe = plan->probes;
		uint64_t address = mapping->start - mapping->offset + probe->offset;
		struct existing_process existing = { examination->process, plan,
						     &examination->planning->inspector,
						     examination->libraries->listener.decoder,
						     address - probe->site.skipped -
							     probe->site.address };

		if (runtimes[plan->runtime]->scan_existing && plan->probe_count &&
		    address >= mapping->start && address < mapping->end)
			runtimes[plan->runtime]->scan_existing(&existing);
	}
}

static bool note_runtime(struct examination *examination, const struct mapping *mapping)
{
	const struct watcher_listener *listener = &examination->libraries->listener;
	struct traced_process *process = examination->process;
	LOCK_PROCESSES();

	process->mapped_runtime_at = MAX(process->mapped_runtime_at, MAX(mapping->since, 1));
	if (listener->found_process)
		listener->found_process(listener->decoder, process);
	return process->fs;
}

static void examine_mapping(struct examination *examination, const struct mapping *mapping)
{
	struct library *library = judge(examination, mapping);

	if (library) {
		adopt(examination);
		if (note_runtime(examination, mapping) && mapping->until == FOREVER &&
		    mapping->since < library->live_at)
			scan_existing(examination, library, mapping);
		if (mapping->until == FOREVER && !examination->libraries->without_probes)
			probe_check(examination->process->pid, examination->fs, library, mapping);
		library_put(examination->libraries, library);
	}
	LOCK_PROCESSES();

	examination->job->file = NULL;
	file_put(mapping->file);
}

/* Returns whether the process is to be adopted. */
static bool begin(struct examination *examination)
{
	const struct traced_process *process = examination->process;
	LOCK_PROCESSES();

	/* With exec, it may have entered a container or become another user. */
	if (process->fs && process->fs->made_at > process->exec_time)
		examination->fs = process->fs;
	return process->fs || process->wants_fs;
}

/* While it is being examined, the process may become another user or enter a container. */
static void drop_stale_fs(struct examination *examination, const struct mapping *mapping)
{
	const struct fs_context *fs = examination->fs;
	LOCK_PROCESSES();

	if (!fs || mapping->since < fs->made_at ||
	    (!examination->owns_fs && examination->process->exec_time < fs->made_at))
		return;
	if (examination->owns_fs)
		fs_context_free(examination->fs);
	examination->fs = NULL;
	examination->owns_fs = false;
}

static bool is_included(const struct traced_process *process)
{
	return targets_include(process->pid) ||
	       (!procfs_is_running(process->pid) && targets_include(living_ancestor(process)));
}

void examine_process(struct planning *planning, struct libraries *libraries, struct watch_job *job)
{
	struct examination examination = { planning, libraries, job, .process = job->process };
	struct mapping mapping;

	if (begin(&examination)) {
		adopt(&examination);
	} else if (!is_included(job->process)) {
		log_verbose("passing over process %d: it is outside the cgroup or job",
			    job->process->pid);
		return;
	}
	while (take_mapping(&examination, claim_unexamined, &mapping)) {
		drop_stale_fs(&examination, &mapping);
		examine_mapping(&examination, &mapping);
	}
	if (examination.owns_fs)
		fs_context_free(examination.fs);
}
