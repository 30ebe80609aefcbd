/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts a plan's probes in place, and takes them away. */
#pragma once

#include "inspect/plan.h"

struct links;

struct links_request {
	int file; /* O_PATH will do */
	/* The file's inode, by each number that a mapping may show. overlayfs has two. */
	uint64_t inodes[2];
	uint32_t library;
	pid_t pid; /* the one process to probe, or 0 for all */
	uid_t user; /* against whose share the probes count */
};

/* Returns NULL and sets errno on failure, to E2BIG if the user has no room for the probes. */
struct links *links_create(const struct links_request *request, const struct plan *plan);
bool links_have_room(uid_t user, uint32_t probe_count);
const char *links_strerror(int err);
/* In the background: the kernel takes 100 ms or so to remove a link, but removes many together. */
void links_remove(struct links *links);

/* Where there may be breakpoints in a file with this inode number. free() its items. */
address_set links_offsets_in(uint64_t inode);
