// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/mounts.h"

#include <linux/mount.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define TABLE_PATH "/proc/self/mountinfo"

/* Each line starts with "NUMBER PARENT MAJOR:MINOR". */
static bool read_table(struct mount_table *table)
{
	__auto_free char *text = read_text_file(AT_FDCWD, TABLE_PATH);
	char *rest = text;

	table->mounts.count = 0;
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		struct mount_id *id = vec_add(&table->mounts);
		unsigned int major;

		id->number = strtoull(line, &line, 10);
		strtoull(line, &line, 10);
		major = strtoul(line, &line, 10);
		id->device = makedev(major, strtoul(line + 1, NULL, 10));
	}
	return text;
}

int mounts_clone(int handle, struct mount_id *id)
{
	struct mount_table table = MOUNT_TABLE_INITIALIZER;
	struct statx status;
	int clone = -ENOENT;

	if (statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status))
		return -errno;
	read_table(&table);
	vec_for_each(mount, &table.mounts) {
		if (mount->number != status.stx_mnt_id)
			continue;
		*id = *mount;
		clone = (int)syscall(SYS_open_tree, handle, "",
				     AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
		clone = clone < 0 ? -errno : clone;
		break;
	}
	mounts_free(&table);
	return clone;
}

bool mounts_refresh(struct mount_table *table)
{
	if (table->fd < 0)
		table->fd = open(TABLE_PATH, O_RDONLY | O_CLOEXEC);
	else if (table->mounts.count && poll(&(struct pollfd){ table->fd, POLLPRI, 0 }, 1, 0) <= 0)
		return false;
	return read_table(table);
}

bool mounts_include(const struct mount_table *table, struct mount_id id)
{
	vec_for_each(mount, &table->mounts)
		if (mount->number == id.number && mount->device == id.device)
			return true;
	return false;
}

void mounts_free(struct mount_table *table)
{
	close_descriptor(&table->fd);
	free(table->mounts.items);
}
