// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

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
	FILE *maps = fopen(path, "re");
	__auto_free char *root_link = xformat("/proc/%d/root", pid);
	struct mapping_notice mapping;
	char root[PATH_MAX] = "";
	ssize_t root_length = readlink(root_link, root, sizeof(root) - 1);
	size_t size;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		parse_mapping(line, &mapping);
		/* Under chroot these start from our root, and perf's notices from the process's. */
		if (root_length > 1 && starts_with(mapping.path, root) &&
		    mapping.path[root_length] == '/')
			mapping.path += root_length;
		visit(&mapping, context);
	}
	fclose(maps);
	return 0;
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

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			visit(pid, context);
	}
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
	__auto_free char *text = read_text_file(AT_FDCWD, path);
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

	/* A first thread that has ended is a zombie while the others run on. */
	return procfs_task_status(pid, pid, &status) && (status.state != 'Z' || status.threads > 1);
}

pid_t procfs_process_of(pid_t tid)
{
	__auto_free char *path = xformat("/proc/%d/status", tid);
	__auto_free char *text = read_text_file(AT_FDCWD, path);
	const char *line = text ? strstr(text, "\nTgid:") : NULL;

	return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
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
