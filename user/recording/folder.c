// SPDX-License-Identifier: BSD-2-Clause
#include "recording/folder.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "base/rights.h"

static struct folder_options options;
static int folder = -1;
static bool is_new, was_empty;
static struct stat earlier_events; /* as --append found them */

/* Where NFS treats root as nobody, the folder is used with these rights. Otherwise NULL. */
static const struct rights *writer;

static mode_t mode_of(mode_t open_mode)
{
	if (!options.is_private && !options.has_group)
		return open_mode;
	return open_mode & (options.has_group ? 0750 : 0700);
}

/* A file system without owners is no reason to record nothing. */
static void hand_over(int fd, mode_t open_mode)
{
	const struct rights *owner = rights_of_invoker();
	gid_t group = options.has_group ? options.group : owner ? owner->gid : (gid_t)-1;

	if (!fchown(fd, owner ? owner->uid : (uid_t)-1, group) && options.has_group)
		fchmod(fd, mode_of(open_mode));
}

static int open_beneath(int from, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.mode = flags & O_CREAT ? mode_of(0666) : 0,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
	int fd = (int)syscall(SYS_openat2, from, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

/* The folder that @path is in. */
static int open_parent(const char *path, bool create)
{
	__auto_free char *name = xformat("./%.*s", (int)(basename(path) - path), path);
	bool is_made = create && strchr(path, '/') && !mkdirat(folder, name, mode_of(0777));
	int parent = open_beneath(folder, name, O_RDONLY | O_DIRECTORY);

	if (is_made && parent >= 0)
		hand_over(parent, 0777);
	return parent;
}

int folder_file(const char *path, int flags)
{
	ACT_AS(acting, writer);
	__auto_close int parent = open_parent(path, true);
	int fd = parent < 0 ?
			 parent :
			 open_beneath(parent, basename(path), flags | O_RDWR | O_CREAT | O_EXCL);
	struct stat status;

	if (fd >= 0)
		hand_over(fd, 0666);
	if (fd != -EEXIST || flags & O_EXCL)
		return fd;
	fd = open_beneath(parent, basename(path), flags | O_RDWR | O_NONBLOCK);
	if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1))
		return fd;
	close(fd);
	return -ELOOP;
}

int folder_read(const char *path)
{
	ACT_AS(acting, writer);

	return open_beneath(folder, path, O_RDONLY | O_NONBLOCK);
}

int folder_rename(const char *from, const char *to)
{
	ACT_AS(acting, writer);
	__auto_close int source = open_parent(from, false);
	__auto_close int target = open_parent(to, true);

	if (target < 0)
		return target;
	return renameat(source, basename(from), target, basename(to)) ? -errno : 0;
}

int folder_remove(const char *path)
{
	ACT_AS(acting, writer);
	__auto_close int parent = open_parent(path, false);

	return unlinkat(parent, basename(path), 0) ? -errno : 0;
}

int folder_touch(const char *path)
{
	ACT_AS(acting, writer);
	__auto_close int parent = open_parent(path, false);

	return utimensat(parent, basename(path), NULL, AT_SYMLINK_NOFOLLOW) ? -errno : 0;
}

static void each_entry(const char *prefix,
		       void (*visit)(const char *path, const struct stat *status, void *context),
		       void *context)
{
	DIR *listing = fdopendir(open_parent(prefix, false));
	struct stat status;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		__auto_free char *path = xformat("%s%s", prefix, entry->d_name);
		__auto_free char *below = xformat("%s/", path);

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
		    fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		if (S_ISDIR(status.st_mode) && !*prefix)
			each_entry(below, visit, context);
		visit(path, &status, context);
	}
	if (listing)
		closedir(listing);
}

void folder_each_file(void (*visit)(const char *path, const struct stat *status, void *context),
		      void *context)
{
	ACT_AS(acting, writer);

	each_entry("", visit, context);
}

char *folder_name_jitdump(pid_t pid)
{
	ACT_AS(acting, writer);
	char *path = xformat("jit-%d.dump", pid);

	/* perf insists on the name, so only the folder can differ. */
	for (int reuse = 1; !faccessat(folder, path, F_OK, AT_SYMLINK_NOFOLLOW); reuse++) {
		free(path);
		path = xformat("reused-%d/jit-%d.dump", reuse, pid);
	}
	return path;
}

struct contents {
	bool has_any, has_events;
};

static void note_contents(const char *path, const struct stat *status __maybe_unused, void *context)
{
	struct contents *contents = context;

	contents->has_any = true;
	contents->has_events |= starts_with(path, "events.") && strstr(path, ".jsonl");
}

static void remove_draft(const char *path, const struct stat *status __maybe_unused,
			 void *context __maybe_unused)
{
	if (starts_with(path, DRAFT_PREFIX))
		folder_remove(path);
}

static const char *find_obstacle(void)
{
	struct contents contents = {};

	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return "another accelsnoop is recording there (choose another folder with -o)";
	folder_each_file(note_contents, &contents);
	was_empty = !contents.has_any;
	if (contents.has_any && !options.append)
		return "it is not empty (choose another folder with -o, or give --append)";
	if (contents.has_any && !contents.has_events)
		return "it holds files but no recording to append to (choose another folder with -o)";
	return NULL;
}

/* One who may only run accelsnoop would otherwise get a folder of their own in /etc. */
static bool is_invokers_to_make(void)
{
	__auto_close int parent = openat(folder, "..", O_PATH | O_CLOEXEC);
	ACT_AS(acting, rights_of_invoker());

	return !faccessat(parent, ".", W_OK, AT_EACCESS);
}

static bool reach(const char *path)
{
	ACT_AS(acting, writer);

	is_new = !mkdir(path, mode_of(0777));
	folder = is_new || errno == EEXIST ?
			 open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) :
			 -1;
	return folder >= 0 && !faccessat(folder, ".", W_OK, AT_EACCESS);
}

int folder_open(const struct folder_options *wanted)
{
	__auto_free char *path = xstring(wanted->path);
	const char *obstacle;
	struct stat status;

	options = *wanted;
	/* A trailing slash would have a link followed after all. */
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
		path[--end] = '\0';
	if (!reach(path) && errno == EACCES && rights_of_invoker()) {
		close_descriptor(&folder);
		writer = rights_of_invoker();
		reach(path);
	}
	ACT_AS(acting, writer);

	if (folder < 0) {
		log_error("cannot record in %s: %s (choose another folder with -o)", path,
			  errno == ENOTDIR && !lstat(path, &status) && S_ISLNK(status.st_mode) ?
				  "it is a symbolic link" :
				  strerror(errno));
		return -EIO;
	}
	obstacle = find_obstacle();
	if (obstacle) {
		log_error("cannot record in %s: %s", path, obstacle);
		is_new = was_empty = false;
		return -EEXIST;
	}
	if (is_new && is_invokers_to_make())
		hand_over(folder, 0777);
	else if (is_new)
		fchmod(folder, 0755);
	else if (options.has_group && !fchown(folder, -1, options.group) && !fstat(folder, &status))
		fchmod(folder, (status.st_mode & ALLPERMS) | S_IRGRP | S_IXGRP);
	folder_each_file(remove_draft, NULL);
	fstatat(folder, EVENTS_FILE, &earlier_events, AT_SYMLINK_NOFOLLOW);
	return 0;
}

static void remove_entry(const char *path, const struct stat *status, void *context __maybe_unused)
{
	if (S_ISDIR(status->st_mode) && !strchr(path, '/'))
		unlinkat(folder, path, AT_REMOVEDIR);
	else
		folder_remove(path);
}

static void undo_append(void)
{
	__auto_close int fd = folder_file(EVENTS_FILE, 0);
	struct stat now;

	if (!fstat(fd, &now) && now.st_ino == earlier_events.st_ino &&
	    now.st_size > earlier_events.st_size && ftruncate(fd, earlier_events.st_size))
		log_warning("cannot take this run's start out of " EVENTS_FILE ": %m");
}

void folder_close(bool discard)
{
	ACT_AS(acting, writer);

	if (discard && earlier_events.st_size)
		undo_append();
	if (discard && was_empty)
		folder_each_file(remove_entry, NULL);
	if (discard && is_new)
		rmdir(options.path);
	close_descriptor(&folder);
}
