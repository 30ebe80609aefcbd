// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/file.h"

#define UNUSED_FILES_MAX 1024

static struct file *files;
static size_t unused_files;
static uint32_t last_serial;

int stamp_of(const struct fs_context *fs, int fd, struct stamp *stamp)
{
	struct stat status = {};
	int err = fs_stat(fs, fd, &status);

	*stamp = (struct stamp){ status.st_dev, status.st_ino, status.st_size,
				 status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec,
				 status.st_ctim.tv_sec * NS_PER_S + status.st_ctim.tv_nsec };
	return err;
}

static void drop_unused_files(void)
{
	struct file *file, *next;

	HASH_ITER(hh, files, file, next) {
		if (file->references)
			continue;
		HASH_DEL(files, file);
		free(file);
	}
	unused_files = 0;
}

struct file *file_of(const struct mapping_notice *notice)
{
	size_t path_size = strlen(notice->path) + 1;
	size_t key_size = offsetof(struct file, path) - offsetof(struct file, device) + path_size;
	struct file *new = xzalloc(sizeof(*new) + path_size), *file;
	const char *key = (char *)new + offsetof(struct file, device);

	new->device = notice->device;
	new->inode = notice->inode;
	new->generation = notice->generation;
	memcpy(new->path, notice->path, path_size);
	HASH_FIND(hh, files, key, key_size, file);
	if (file) {
		free(new);
		unused_files -= !file->references++;
		return file;
	}
	new->handle = -1;
	new->references = 1;
	new->serial = ++last_serial;
	HASH_ADD_KEYPTR(hh, files, key, key_size, new);
	return new;
}

void file_put(struct file *file)
{
	if (!--file->references && ++unused_files > UNUSED_FILES_MAX)
		drop_unused_files();
}

void file_each(void (*visit)(struct file *file, void *context), void *context)
{
	for (struct file *file = files; file; file = file->hh.next)
		visit(file, context);
}

void file_restamp(struct file *file, struct stamp stamp)
{
	if (stamps_equal(file->stamp, stamp))
		return;
	if (file->stamp.inode) {
		file->serial = ++last_serial;
		file->examined_at = file->failures = 0;
	}
	file->stamp = stamp;
}

bool file_is_memory(const struct file *file)
{
	return starts_with(file->path, "/dev/zero") || starts_with(file->path, "/SYSV") ||
	       starts_with(file->path, "/anon_hugepage") || *file->path != '/';
}
