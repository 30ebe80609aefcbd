// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/fs_context.h"

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "trace/kernel/procfs.h"
#include "trace/process/origin.h"
#include "trace/process/proxy.h"

const struct fs_context fs_context_of_nobody = {
	.root = -1,
	.cwd = -1,
	.mounts = -1,
	.users = -1,
	.rights = { .uid = NOBODY, .gid = NOBODY },
};

static void check(struct fs_context *fs, bool has_succeeded)
{
	if (!has_succeeded && !fs->error && !procfs_means_gone(errno))
		fs->error = -errno;
}

static int hold(struct fs_context *fs, int folder, const char *link, int mode)
{
	int fd = folder < 0 ? -1 : openat(folder, link, mode | O_CLOEXEC);

	check(fs, folder < 0 || fd >= 0);
	return fd;
}

static void read_credentials(struct fs_context *fs, int folder)
{
	__auto_free char *status = read_text_file(folder, "status");
	char *uid = status ? strstr(status, "\nUid:") : NULL;
	char *gid = status ? strstr(status, "\nGid:") : NULL;
	char *group = status ? strstr(status, "\nGroups:") : NULL;

	check(fs, status);
	if (!uid || !gid || !group)
		return;
	/* The real ids, so that a set-user-ID program lends its caller nothing. */
	fs->rights.uid = strtoul(uid + strlen("\nUid:"), NULL, 10);
	fs->rights.gid = strtoul(gid + strlen("\nGid:"), NULL, 10);
	for (group += strlen("\nGroups:"); group[strspn(group, " \t")] > ' ';)
		*vec_add(&fs->rights.groups) = strtoul(group, &group, 10);
}

static bool is_own_user_namespace(int folder)
{
	struct stat own, other;

	return stat("/proc/self/ns/user", &own) || fstatat(folder, "ns/user", &other, 0) ||
	       own.st_ino == other.st_ino;
}

static bool hold_root(struct fs_context *fs, int folder)
{
	check(fs, folder >= 0);
	fs->root = hold(fs, folder, "root", O_PATH);
	if (fs->root < 0)
		return false;
	fs->mounts = hold(fs, folder, "ns/mnt", O_PATH);
	if (!is_own_user_namespace(folder))
		fs->users = hold(fs, folder, "ns/user", O_RDONLY);
	return true;
}

struct fs_context *fs_context_create(pid_t pid, pid_t ancestor)
{
	struct fs_context *fs = xcopy(&fs_context_of_nobody, sizeof(*fs));
	__auto_close int folder = procfs_open(pid);
	__auto_free char *cgroup = NULL;

	fs->made_at = now_ns();
	if (!hold_root(fs, folder)) {
		__auto_close int other = procfs_open(ancestor);

		hold_root(fs, other);
	}
	if (folder < 0)
		return fs;
	fs->cwd = hold(fs, folder, "cwd", O_PATH);
	read_credentials(fs, folder);
	procfs_namespaces(folder, fs->facts.namespaces);
	errno = -origin_read_variables(folder, &fs->facts);
	/* Where a security module keeps them from us, the first probe still has them. */
	check(fs, !errno || errno == EACCES);
	cgroup = procfs_cgroup(folder);
	if (cgroup)
		copy_string(fs->facts.cgroup, basename(cgroup));
	/* That is how /proc answers for the links of a process that has just been reaped. */
	if (fs->error == -EACCES && !procfs_is_running(pid))
		fs->error = 0;
	return fs;
}

void fs_context_free(struct fs_context *fs)
{
	if (!fs)
		return;
	close_descriptor(&fs->root);
	close_descriptor(&fs->cwd);
	close_descriptor(&fs->mounts);
	close_descriptor(&fs->users);
	free(fs->rights.groups.items);
	free(fs);
}

static int with_rights(const struct rights *rights, proxy_fn *function, const void *input,
		       struct stat *status)
{
	ACT_AS(user, rights);

	return user.is_granted ? function(input, status) : -EPERM;
}

static int as_user(const struct fs_context *fs, proxy_fn *function, const void *input,
		   struct stat *status)
{
	int result = with_rights(fs ? &fs->rights : NULL, function, input, status);

	return result == -EACCES && fs ? proxy_run(fs, function, input, status) : result;
}

/* NFS may treat root as nobody, and FUSE may refuse it. */
static int as_either(const struct fs_context *fs, proxy_fn *function, const void *input,
		     struct stat *status)
{
	int result = function(input, status);

	return result == -EACCES && fs ? as_user(fs, function, input, status) : result;
}

static int get_status(const void *fd, struct stat *status)
{
	return fstat(*(const int *)fd, status) ? -errno : 0;
}

int fs_stat(const struct fs_context *fs, int fd, struct stat *status)
{
	return fd < 0 ? fd : as_either(fs, get_status, &fd, status);
}

struct lookup {
	const struct fs_context *inside; /* NULL for our own root */
	const char *path;
};

static int look_up(const void *input, struct stat *status __maybe_unused)
{
	const struct lookup *lookup = input;
	const struct fs_context *fs = lookup->inside;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC };
	int root = fs && fs->root >= 0 ? fs->root : AT_FDCWD, handle, tries = 0;

	if (fs)
		how.resolve = RESOLVE_NO_MAGICLINKS | (root >= 0 ? RESOLVE_IN_ROOT : 0);
	/* The kernel asks for another try when any rename or mount came between. */
	do
		handle = (int)syscall(SYS_openat2, root, lookup->path, &how, sizeof(how));
	while (handle < 0 && errno == EAGAIN && ++tries < 16);
	return handle < 0 ? -errno : handle;
}

static int reopen(const void *handle, struct stat *status)
{
	int fd, err = get_status(handle, status);
	char path[sizeof("/proc/self/fd/2147483647")];

	if (err)
		return err;
	/* What only looks like a file, such as /proc/kmsg, can block too. Those are empty. */
	if (!S_ISREG(status->st_mode) || !status->st_size)
		return -ENOEXEC;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", *(const int *)handle);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int fs_reopen(const struct fs_context *fs, int handle)
{
	return handle < 0 ? handle : as_user(fs, reopen, &handle, &(struct stat){});
}

int fs_reopen_anyhow(const struct fs_context *fs, int handle)
{
	return handle < 0 ? handle : as_either(fs, reopen, &handle, &(struct stat){});
}

int fs_open(const struct fs_context *fs, const char *path)
{
	__auto_free char *cwd = fs && *path != '/' ? procfs_path_of(fs->cwd) : NULL;
	__auto_free char *absolute = cwd ? xformat("%s/%s", cwd, path) : NULL;
	__auto_close int handle =
		as_user(fs, look_up, &(struct lookup){ fs, absolute ?: path }, &(struct stat){});

	return fs_reopen(fs, handle);
}

struct sighting {
	uint64_t address, device, inode;
};

static void note_sighting(const struct mapping_notice *mapping, void *context)
{
	struct sighting *sighting = context;

	if (mapping->start == sighting->address)
		*sighting = (struct sighting){ 0, mapping->device, mapping->inode };
}

/* After a copy-up, stat() keeps the old inode's number. Before Linux 6.8 a mapping has the new. */
static int compare_by_mapping(const struct fs_context *fs, int handle, uint64_t device,
			      uint64_t inode)
{
	__auto_close int fd = fs_reopen_anyhow(fs, handle);
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	struct sighting sighting = { .address = (uintptr_t)page };
	int err;

	if (page == MAP_FAILED)
		return fd < 0 ? fd : -errno;
	err = procfs_each_mapping(getpid(), note_sighting, &sighting);
	munmap(page, 1);
	return err ?: sighting.device == device && sighting.inode == inode ? 0 : -ESTALE;
}

static int compare(const struct fs_context *fs, int handle, uint64_t device, uint64_t inode)
{
	struct statfs system;
	struct stat status;
	int err = fs_stat(fs, handle, &status);
	/* overlayfs may put the number of the layer in the upper bits. */
	bool has_number = !err && (uint32_t)status.st_ino == (uint32_t)inode;

	if (err || (has_number && status.st_dev == device))
		return err;
	if (fstatfs(handle, &system))
		return -errno;
	/* These two show stat() another device than they show a mapping. */
	if (system.f_type == OVERLAYFS_SUPER_MAGIC)
		return has_number ? 0 : compare_by_mapping(fs, handle, device, inode);
	return has_number && system.f_type == BTRFS_SUPER_MAGIC ? 0 : -ESTALE;
}

static int find(const struct fs_context *fs, struct lookup lookup, uint64_t device, uint64_t inode)
{
	int handle = as_either(fs, look_up, &lookup, &(struct stat){});
	int err = handle < 0 ? handle : compare(fs, handle, device, inode);

	if (err)
		close_descriptor(&handle);
	return err ?: handle;
}

int fs_find(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode)
{
	return find(fs, (struct lookup){ fs, path }, device, inode);
}

int fs_find_outside(const struct fs_context *fs, const char *path, uint64_t device, uint64_t inode)
{
	return find(fs, (struct lookup){ NULL, path }, device, inode);
}
