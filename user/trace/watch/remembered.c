// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/remembered.h"

#include <sys/stat.h>

#include "base/text.h"

#define DEFAULT_FOLDER "/var/lib/accelsnoop"
#define FILE_NAME "libraries"

struct update {
	const char *path;
	uid_t user;
	size_t count, own;
	struct buf text;
};

static const char *folder_path(void)
{
	return getenv("ACCELSNOOP_STATE") ?: DEFAULT_FOLDER;
}

static bool is_ours_alone(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_checked(int folder, const char *name, int flags)
{
	int fd = openat(folder, name, flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || is_ours_alone(fd))
		return fd < 0 ? -errno : fd;
	close(fd);
	return -EPERM;
}

void remembered_each(void (*visit)(const char *entry, void *context), void *context)
{
	__auto_close int folder = open_checked(AT_FDCWD, folder_path(), O_DIRECTORY);
	int fd = folder < 0 ? folder : open_checked(folder, FILE_NAME, O_NOFOLLOW);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	__auto_free char *line = NULL;
	size_t size;

	if (fd == -EPERM)
		log_warning("ignoring %s/" FILE_NAME
			    ": only root must be able to write to it and its folder",
			    folder_path());
	for (int i = 0; file && i < REMEMBERED_MAX && getline(&line, &size, file) > 0; i++) {
		line[strcspn(line, "\r\n")] = '\0';
		visit(line, context);
	}
	if (file)
		fclose(file);
}

/* "UID GID,GROUP,... PATH" */
const char *remembered_parse(const char *entry, struct rights *user)
{
	char *at, *end;

	*user = (struct rights){ .uid = strtoul(entry, &at, 10) };
	user->gid = strtoul(at, &end, 10);
	if (at == entry || end == at)
		return NULL;
	while (*end == ',')
		*vec_add(&user->groups) = strtoul(end + 1, &end, 10);
	return starts_with(end, " /") ? end + 1 : NULL;
}

static void keep_entry(const char *entry, void *context)
{
	struct update *update = context;
	struct rights user;
	const char *path = remembered_parse(entry, &user);

	if (path && strcmp(path, update->path) != 0 &&
	    (user.uid != update->user || ++update->own <= REMEMBERED_PER_USER_MAX) &&
	    ++update->count <= REMEMBERED_MAX)
		buf_printf(&update->text, "%s\n", entry);
	free(user.groups.items);
}

static int replace_file(const struct buf *text)
{
	__auto_free char *draft = xformat(FILE_NAME ".%d", gettid());
	__auto_close int folder = open_checked(AT_FDCWD, folder_path(), O_DIRECTORY);
	__auto_close int fd =
		openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	int err = folder < 0 ? folder : fd < 0 ? -errno : write_all(fd, text->data, text->size);

	if (!err && renameat(folder, draft, folder, FILE_NAME))
		err = -errno;
	if (err)
		unlinkat(folder, draft, 0);
	return err;
}

void remembered_add(const char *path, const struct rights *user)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct update update = { path, user->uid, .count = 1, .own = 1 };
	int err;

	if (!*folder_path() || strpbrk(path, "\r\n"))
		return;
	buf_printf(&update.text, "%u %u", user->uid, user->gid);
	vec_for_each(group, &user->groups)
		buf_printf(&update.text, ",%u", *group);
	buf_printf(&update.text, " %s\n", path);
	pthread_mutex_lock(&lock);
	mkdir(folder_path(), 0700);
	remembered_each(keep_entry, &update);
	err = replace_file(&update.text);
	pthread_mutex_unlock(&lock);
	if (err)
		log_verbose("cannot remember %s in %s: %s", path, folder_path(), strerror(-err));
	buf_free(&update.text);
}
