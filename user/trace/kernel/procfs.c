// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "event/loss.h"

/* Takes the cause from errno, and keeps it. A lasting shortage is told once a second. */
static void admit_failure(pid_t pid, const char *path)
{
	static _Atomic uint64_t admitted_at;
	int error = errno;

	if (!procfs_means_gone(error) && now_ns() > admitted_at + NS_PER_S) {
		admitted_at = now_ns();
		loss_admit("process", pid,
			   "cannot read %s: %s; processes or their libraries may be missed", path,
			   strerror(error));
	}
	errno = error;
}

static char *read_file(pid_t pid, const char *path)
{
	char *text = read_text_file(AT_FDCWD, path);

	if (!text)
		admit_failure(pid, path);
	return text;
}

int procfs_open(pid_t pid)
{
	__auto_free char *path = xformat("/proc/%d", pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH", where the path may hold spaces. */
static void parse_mapping(char *line, struct mapping_notice *mapping)
{
	unsigned int major;

	*mapping = (struct mapping_notice){ .start = strtoull(line, &line, 16) };
	mapping->end = strtoull(line + 1, &line, 16);
	mapping->is_code = line[3] == 'x';
	mapping->offset = strtoull(line + strlen(" rwxp"), &line, 16);
	major = strtoul(line, &line, 16);
	mapping->device = makedev(major, strtoul(line + 1, &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	line[strcspn(line, "\n")] = '\0';
	mapping->path = *line ? line : "//anon";
}

int procfs_each_mapping(pid_t pid,
			void (*visit)(const struct mapping_notice *mapping, void *context),
			void *context)
{
	__auto_free char *path = xformat("/proc/%d/maps", pid);
	__auto_free char *line = NULL;
	__auto_free char *root_link = xformat("/proc/%d/root", pid);
	struct mapping_notice mapping;
	char root[PATH_MAX] = "";
	ssize_t root_length = readlink(root_link, root, sizeof(root) - 1);
	FILE *maps = fopen(path, "re");
	size_t size;
	int err;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0 && !ferror(maps)) {
		parse_mapping(line, &mapping);
		/* Under chroot these start from our root, and perf's notices from the process's. */
		if (root_length > 1 && starts_with(mapping.path, root) &&
		    mapping.path[root_length] == '/')
			mapping.path += root_length;
		visit(&mapping, context);
	}
	err = ferror(maps) ? -errno : 0;
	fclose(maps);
	return err;
}

char *procfs_link_to(int fd)
{
	return xformat("/proc/self/fd/%d", fd);
}

char *procfs_path_of(int fd)
{
	__auto_free char *link = procfs_link_to(fd);
	char path[PATH_MAX] = "";

	return readlink(link, path, sizeof(path) - 1) < 0 ? NULL : xstring(path);
}

char *procfs_mapping_link(pid_t pid, uint64_t start, uint64_t end)
{
	return xformat("/proc/%d/map_files/%jx-%jx", pid, (uintmax_t)start, (uintmax_t)end);
}

void procfs_each_process(void (*visit)(pid_t pid, void *context), void *context)
{
	DIR *folder = opendir("/proc");

	for (struct dirent *entry; folder && (errno = 0, entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			visit(pid, context);
	}
	if (errno)
		admit_failure(0, "/proc");
	if (folder)
		closedir(folder);
}

/* As proc(5) numbers them. */
enum stat_field {
	STAT_PARENT = 4,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME,
	STAT_THREADS = 20
};

bool procfs_task_status(pid_t pid, pid_t tid, struct task_status *status)
{
	__auto_free char *path = xformat("/proc/%d/task/%d/stat", pid, tid);
	__auto_free char *text = read_file(pid, path);
	/* The name may hold parentheses of its own. */
	char *at = text ? strrchr(text, ')') : NULL;
	long fields[STAT_THREADS + 1];

	if (!at)
		return false;
	*at = '\0';
	copy_string(status->name, strchrnul(text, '(') + 1);
	status->state = at[2];
	at += strlen(") S");
	for (int i = STAT_PARENT; i <= STAT_THREADS; i++)
		fields[i] = strtol(at, &at, 10);
	status->parent = (pid_t)fields[STAT_PARENT];
	status->threads = fields[STAT_THREADS];
	status->cpu_ticks = fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME];
	return true;
}

bool procfs_is_running(pid_t pid)
{
	struct task_status status;

	errno = ESRCH;
	if (!procfs_task_status(pid, pid, &status))
		return !procfs_means_gone(errno);
	/* A first thread that has ended is a zombie while the others run on. */
	return status.state != 'Z' || status.threads > 1;
}

long procfs_status_number(pid_t pid, const char *field, long fallback)
{
	__auto_free char *path = xformat("/proc/%d/status", pid);
	__auto_free char *label = xformat("\n%s:", field);
	__auto_free char *text = read_file(pid, path);
	const char *line = text ? strstr(text, label) : NULL;

	return line ? strtol(line + strlen(label), NULL, 10) : fallback;
}

pid_t procfs_process_of(pid_t tid)
{
	return (pid_t)procfs_status_number(tid, "Tgid", 0);
}

void procfs_namespaces(int folder, uint32_t namespaces[NAMESPACE_KINDS])
{
	static const char *const links[NAMESPACE_KINDS] = { "ns/mnt", "ns/pid", "ns/user" };
	struct stat status;

	for (int i = 0; i < NAMESPACE_KINDS; i++)
		namespaces[i] = fstatat(folder, links[i], &status, 0) ? 0 : status.st_ino;
}

char *procfs_cgroup(int folder)
{
	__auto_free char *text = read_text_file(folder, "cgroup");
	char *rest = text;

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, "0::"))
			return xstring(line + strlen("0::"));
	return NULL;
}
