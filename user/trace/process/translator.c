// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/translator.h"

#include <fnmatch.h>
#include <limits.h>
#include <signal.h>

#include "base/background.h"
#include "event/loss.h"
#include "inspect/arch.h"
#include "trace/process/breakpoints.h"
#include "trace/process/targets.h"

static const struct kind {
	const char *file, *name;
	bool maps_code_as_data;
} kinds[] = {
	{ "*" ARCH_VALGRIND_SUFFIX, "Valgrind", false },
	{ ARCH_QEMU "*", "QEMU", true },
	{ "libdynamorio.so*", "DynamoRIO", true },
	{ "pinbin", "Pin", false },
};

struct translator {
	pid_t pid;
	const struct kind *kind; /* NULL once it has ended or called exec */
	bool is_dirty, is_being_cleaned, is_admitted;
	int error; /* of the last cleaning, whose thread alone uses it */
	UT_hash_handle hh;
};

static struct translator *translators;
static bool are_ignored;

static struct translator *find(pid_t pid)
{
	struct translator *translator;

	HASH_FIND_INT(translators, &pid, translator);
	return translator;
}

/* Returns whether the process maps a file that has probes. */
static bool clean_process(struct translator *translator)
{
	bool maps_probed_file;
	int err = breakpoints_remove(translator->pid, &maps_probed_file);

	if (err && err != translator->error && !procfs_means_gone(-err))
		log_warning(
			"cannot take our breakpoints out of process %d, which may die of them: %s",
			translator->pid, strerror(-err));
	translator->error = err;
	return maps_probed_file;
}

/* Returns its kind, or NULL if there is nothing to do. */
static const struct kind *take_turn(struct translator *translator)
{
	LOCK_PROCESSES();

	translator->is_being_cleaned = translator->is_dirty && translator->kind;
	translator->is_dirty = false;
	return translator->is_being_cleaned ? translator->kind : NULL;
}

bool translators_admit(pid_t pid)
{
	bool is_included = targets_include(pid);
	LOCK_PROCESSES();
	struct translator *translator = find(pid);

	if (!translator || !translator->kind)
		return false;
	if (!translator->is_admitted && is_included && process_find(pid, FOREVER)) {
		translator->is_admitted = true;
		loss_admit("process", pid, "process %d runs under %s, so its calls are not traced",
			   pid, translator->kind->name);
	}
	return true;
}

/* On a thread for each process, as one process's memory may wait for a file system. */
static void keep_clean(void *argument)
{
	struct translator *translator = argument;

	/* Where code is mapped as data, a library that has no probes yet is never noticed. */
	for (const struct kind *kind; (kind = take_turn(translator));)
		if (clean_process(translator) || kind->maps_code_as_data)
			translators_admit(translator->pid);
}

static void mark_dirty(struct translator *translator)
{
	if (!translator || !translator->kind)
		return;
	translator->is_dirty = true;
	if (!translator->is_being_cleaned)
		translator->is_being_cleaned = background_start(keep_clean, translator);
}

static void add(pid_t pid, const struct kind *kind)
{
	struct translator *translator = find(pid);

	if (!translator) {
		translator = xzalloc(sizeof(*translator));
		translator->pid = pid;
		HASH_ADD_INT(translators, pid, translator);
	}
	if (!translator->kind)
		log_verbose("process %d runs under %s; keeping our breakpoints out of it", pid,
			    kind->name);
	translator->kind = kind;
}

void translators_note_mapping(pid_t pid, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds) && !are_ignored; i++)
		if (!fnmatch(kinds[i].file, basename(path), 0))
			add(pid, &kinds[i]);
	mark_dirty(find(pid));
}

void translators_note_data_mapping(pid_t pid)
{
	mark_dirty(find(pid));
}

void translators_note_exec(pid_t pid)
{
	struct translator *translator = find(pid);

	if (translator) {
		translator->kind = NULL;
		translator->is_admitted = false;
	}
}

void translators_note_fork(pid_t pid, pid_t parent)
{
	translators_note_exec(pid);
	if (!translators_include(parent))
		return;
	add(pid, find(parent)->kind);
	mark_dirty(find(pid));
}

bool translators_need_data_mappings(void)
{
	struct translator *translator, *next;
	bool is_needed = false;

	HASH_ITER(hh, translators, translator, next) {
		if (kill(translator->pid, 0) && errno == ESRCH)
			translator->kind = NULL;
		if (translator->kind) {
			is_needed |= translator->kind->maps_code_as_data;
		} else if (!translator->is_being_cleaned) {
			HASH_DEL(translators, translator);
			free(translator);
		}
	}
	return is_needed;
}

bool translators_include(pid_t pid)
{
	const struct translator *translator = find(pid);

	return translator && translator->kind;
}

void translators_ignore(void)
{
	are_ignored = true;
}

static void note_program(pid_t pid, void *context __maybe_unused)
{
	__auto_free char *link = xformat("/proc/%d/exe", pid);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) < 0)
		return;
	LOCK_PROCESSES();

	translators_note_mapping(pid, path);
}

void translators_find(void)
{
	procfs_each_process(note_program, NULL);
}

void translators_clean_all(void)
{
	LOCK_PROCESSES();

	for (struct translator *translator = translators; translator;
	     translator = translator->hh.next)
		mark_dirty(translator);
}
