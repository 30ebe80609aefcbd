/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps a file without keeping its mount busy. */
#pragma once

#include "base/base.h"

struct mount_id {
	uint64_t number, device; /* both, as numbers are used again */
};

/*
 * Returns an O_PATH descriptor of the same file in a private clone of its mount, or a negative
 * errno. The file system lives on in the clone, so close it when the mount with @id is gone.
 */
int mounts_clone(int handle, struct mount_id *id);

/* Our own mounts. Start it as MOUNT_TABLE_INITIALIZER. */
struct mount_table {
	int fd;
	VEC(struct mount_id) mounts;
};

#define MOUNT_TABLE_INITIALIZER \
	{                       \
		.fd = -1        \
	}

/* Reads the table again if it has changed, and returns whether it did. */
bool mounts_refresh(struct mount_table *table);
bool mounts_include(const struct mount_table *table, struct mount_id id);
void mounts_free(struct mount_table *table);
