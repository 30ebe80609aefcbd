// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/targets.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include "event/loss.h"
#include "trace/kernel/kernel.h"

static enum trace_mode trace_mode;
static int target_map;
static mapping_fn *on_mapping;
static void *on_mapping_context;
static struct {
	char *hierarchy; /* where cgroup v2 is mounted */
	uint64_t id;
} cgroup;
static char *slurm_step; /* how the titles of the job's slurmstepd start, or NULL */

static char *find_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *folder = NULL;

	for (struct mntent *mount; mounts && !folder && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup2"))
			folder = xstring(mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return folder;
}

/* A cgroup's id is its inode number. 0 for anything else. */
static uint64_t cgroup_id(const char *path)
{
	struct statfs system;
	struct stat status;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &status) ||
	    !S_ISDIR(status.st_mode))
		return 0;
	return status.st_ino;
}

int targets_limit_to_cgroup(const char *path, struct settings *settings)
{
	__auto_free char *below = NULL;

	cgroup.hierarchy = find_hierarchy();
	if (!cgroup.hierarchy) {
		log_error(
			"cannot use --cgroup: no cgroup v2 hierarchy is mounted (use -p instead)");
		return -ENOENT;
	}
	below = xformat("%s/%s", cgroup.hierarchy, path);
	settings->cgroup = cgroup.id = cgroup_id(path) ?: cgroup_id(below);
	if (cgroup.id)
		return 0;
	log_error("--cgroup %s is no cgroup (name a folder below %s)", path, cgroup.hierarchy);
	return -ENOENT;
}

void targets_limit_to_slurm_job(uint32_t job, struct settings *settings)
{
	/* So it is from Slurm 20.11 to 26.05. The step's number or name follows. */
	slurm_step = xformat("slurmstepd: [%u.", job);
	copy_string(settings->slurm_step, slurm_step);
}

static bool is_slurm_step(pid_t pid)
{
	__auto_close int folder = slurm_step ? procfs_open(pid) : -1;
	__auto_free char *title = folder >= 0 ? read_text_file(folder, "cmdline") : NULL;
	__auto_free char *status = NULL;

	if (title && starts_with(title, slurm_step))
		status = read_text_file(folder, "status");
	return status && strstr(status, "\nUid:\t0\t");
}

static bool is_target(pid_t pid)
{
	bool listed;

	/* A failure other than absence does not last. */
	return (trace_mode == MODE_ALL && !slurm_step) ||
	       !bpf_map_lookup_elem(target_map, &pid, &listed) ||
	       (errno != ENOENT && !bpf_map_lookup_elem(target_map, &pid, &listed));
}

static bool is_in_cgroup(pid_t pid)
{
	__auto_close int folder = cgroup.id ? procfs_open(pid) : -1;
	__auto_free char *own = folder >= 0 ? procfs_cgroup(folder) : NULL;
	__auto_free char *path = own ? xformat("%s%s", cgroup.hierarchy, own) : NULL;

	/* In doubt it is, as the probes check for themselves. */
	if (cgroup.id && !own)
		return !procfs_means_gone(errno);
	for (char *slash; path && (slash = strrchr(path, '/')); *slash = '\0')
		if (cgroup_id(path) == cgroup.id)
			return true;
	return !cgroup.id;
}

bool targets_include(pid_t pid)
{
	return (!slurm_step || is_target(pid)) && is_in_cgroup(pid);
}

bool targets_are_all(void)
{
	return trace_mode == MODE_ALL;
}

void targets_map(struct traced_process *process, const struct mapping_notice *notice, uint64_t time)
{
	struct mapping *mapping = process_map(process, notice, time);

	if (mapping && on_mapping)
		on_mapping(process, mapping, on_mapping_context);
}

void targets_on_mapping(mapping_fn *function, void *context)
{
	on_mapping = function;
	on_mapping_context = context;
}

static void seed_mapping(const struct mapping_notice *notice, void *process)
{
	LOCK_PROCESSES();

	if (notice->is_code)
		targets_map(process, notice, 0);
}

static struct traced_process *list_process(pid_t pid)
{
	LOCK_PROCESSES();
	struct traced_process *process = process_find(pid, FOREVER) ?: process_add(pid, 0, NULL);

	process->seeded_at = now_ns();
	return process_get(process);
}

static void release_process(struct traced_process *process)
{
	LOCK_PROCESSES();

	process_put(process);
}

void targets_seed(pid_t pid)
{
	struct traced_process *process = list_process(pid);
	int err = procfs_each_mapping(pid, seed_mapping, process);

	if (err && !procfs_means_gone(-err))
		loss_admit("process", pid, "cannot tell which libraries process %d has mapped: %s",
			   pid, strerror(-err));
	release_process(process);
}

static int add_target(pid_t pid)
{
	int err = bpf_map_update_elem(target_map, &pid, &(bool){ true }, BPF_ANY);

	if (err)
		log_error("cannot follow process %d: %s (use -a for this many)", pid,
			  strerror(-err));
	return err;
}

struct descent {
	bool has_added;
	int error;
};

static void add_if_child_of_target(pid_t pid, void *context)
{
	struct descent *descent = context;
	struct task_status status;

	/* A shell that is traced may well be our own parent. */
	if (pid != getpid() && !is_target(pid) && procfs_task_status(pid, pid, &status) &&
	    (is_target(status.parent) || is_slurm_step(status.parent)) && procfs_is_running(pid)) {
		descent->error = descent->error ?: add_target(pid);
		descent->has_added = true;
	}
}

static void seed_if_target(pid_t pid, void *context __maybe_unused)
{
	if (is_target(pid))
		targets_seed(pid);
}

void targets_reread(void)
{
	procfs_each_process(seed_if_target, NULL);
}

int targets_begin(enum trace_mode mode, const pid_t *pids, size_t count)
{
	struct descent descent = { .has_added = mode == MODE_PID || slurm_step };

	trace_mode = mode;
	target_map = kernel_map("targets");
	for (size_t i = 0; i < count && !descent.error; i++)
		descent.error = add_target(pids[i]);
	/* The kernel adds the children of all that are listed, so this comes to an end. */
	while (descent.has_added && !descent.error) {
		descent.has_added = false;
		procfs_each_process(add_if_child_of_target, &descent);
	}
	/* A command is still a copy of ourselves, and we will hear of all that it maps. */
	if (mode == MODE_COMMAND)
		release_process(list_process(pids[0]));
	else
		targets_reread();
	return descent.error;
}

static bool finds_running_target(void)
{
	pid_t pid;

	/* One that ended just before we listed it is not taken off by the kernel. */
	while (!bpf_map_get_next_key(target_map, NULL, &pid)) {
		if (procfs_is_running(pid))
			return true;
		bpf_map_delete_elem(target_map, &pid);
	}
	return errno != ENOENT;
}

bool targets_remain(void)
{
	/* One pass can miss both a child that is just added and its parent that leaves. */
	for (int pass = 0; pass < 2; pass++)
		if (trace_mode == MODE_ALL || finds_running_target())
			return true;
	return false;
}
