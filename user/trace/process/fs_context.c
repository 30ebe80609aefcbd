// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/fs_context.h"

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "trace/kernel/procfs.h"
#include "trace/process/origin.h"

const struct fs_context fs_context_of_nobody = {
	.root = -1,
	.cwd = -1,
	.mounts = -1,
	.rights = { .uid = NOBODY, .gid = NOBODY },
};

static void read_credentials(struct fs_context *fs, int folder)
{
	__auto_free char *status = read_text_file(folder, "status");
	char *uid = status ? strstr(status, "\nUid:") : NULL;
	char *gid = status ? strstr(status, "\nGid:") : NULL;
	char *group = status ? strstr(status, "\nGroups:") : NULL;

	if (!uid || !gid || !group)
		return;
	/* The real ids, so that a set-user-ID program lends its caller nothing. */
	fs->rights.uid = strtoul(uid + strlen("\nUid:"), NULL, 10);
	fs->rights.gid = strtoul(gid + strlen("\nGid:"), NULL, 10);
	for (group += strlen("\nGroups:"); group[strspn(group, " \t")] > ' ';)
		*vec_add(&fs->rights.groups) = strtoul(group, &group, 10);
}

static bool hold_root(struct fs_context *fs, int folder)
{
	fs->root = openat(folder, "root", O_PATH | O_CLOEXEC);
	fs->mounts = fs->root < 0 ? -1 : openat(folder, "ns/mnt", O_PATH | O_CLOEXEC);
	return fs->root >= 0;
}

struct fs_context *fs_context_create(pid_t pid, pid_t ancestor)
{
	__auto_close int folder = procfs_open(pid);
	__auto_free char *cgroup = procfs_cgroup(folder);
	struct fs_context *fs = xcopy(&fs_context_of_nobody, sizeof(*fs));

	fs->cwd = openat(folder, "cwd", O_PATH | O_CLOEXEC);
	if (!hold_root(fs, folder)) {
		__auto_close int other = procfs_open(ancestor);

		hold_root(fs, other);
	}
	read_credentials(fs, folder);
	procfs_namespaces(folder, fs->facts.namespaces);
	origin_read_variables(folder, &fs->facts);
	if (cgroup)
		copy_string(fs->facts.cgroup, basename(cgroup));
	return fs;
}

void fs_context_free(struct fs_context *fs)
{
	if (!fs)
		return;
	close_descriptor(&fs->root);
	close_descriptor(&fs->cwd);
	close_descriptor(&fs->mounts);
	free(fs->rights.groups.items);
	free(fs);
}

static const struct rights *rights_of(const struct fs_context *fs)
{
	return fs ? &fs->rights : NULL;
}

static int resolve(const struct fs_context *fs, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC };
	int root = fs && fs->root >= 0 ? fs->root : AT_FDCWD, handle, tries = 0;

	if (fs)
		how.resolve = RESOLVE_NO_MAGICLINKS | (root >= 0 ? RESOLVE_IN_ROOT : 0);
	/* The kernel asks for another try when any rename or mount came between. */
	do
		handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (handle < 0 && errno == EAGAIN && ++tries < 16);
	return handle < 0 ? -errno : handle;
}

static int reopen(int handle)
{
	__auto_free char *path = procfs_link_to(handle);
	struct stat status;
	int fd;

	if (handle < 0)
		return handle;
	/* What only looks like a file, such as /proc/kmsg, can block too. Those are empty. */
	if (fstat(handle, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int fs_reopen(const struct fs_context *fs, int handle)
{
	ACT_AS(user, rights_of(fs));

	return user.is_granted ? reopen(handle) : -EPERM;
}

static int resolve_as_user(const struct fs_context *fs, const char *path)
{
	ACT_AS(user, rights_of(fs));

	return user.is_granted ? resolve(fs, path) : -EPERM;
}

int fs_open(const struct fs_context *fs, const char *path)
{
	__auto_free char *cwd = fs && *path != '/' ? procfs_path_of(fs->cwd) : NULL;
	__auto_free char *absolute = cwd ? xformat("%s/%s", cwd, path) : NULL;
	__auto_close int handle = resolve_as_user(fs, absolute ?: path);

	return fs_reopen(fs, handle);
}

/* These file systems show stat() another device than they show a mapping. */
static bool hides_device(int handle)
{
	struct statfs system;

	return !fstatfs(handle, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

int fs_find(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode)
{
	int handle = resolve(fs, path);
	struct stat status;

	/* NFS may treat root as nobody. */
	if (handle == -EACCES)
		handle = resolve_as_user(fs, path);
	if (handle < 0)
		return handle;
	/* overlayfs may put the number of the layer in the upper bits. */
	if (!fstat(handle, &status) && (uint32_t)status.st_ino == (uint32_t)inode &&
	    (status.st_dev == device || hides_device(handle)))
		return handle;
	close(handle);
	return -ESTALE;
}
