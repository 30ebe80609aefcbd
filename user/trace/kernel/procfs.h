/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads /proc. */
#pragma once

#include "base/base.h"
#include "records.h"

struct mapping_notice {
	uint64_t start, end, offset;
	uint64_t device, inode, generation; /* the generation is 0 where it is not known */
	bool is_code;
	const char *path;
};

struct task_status {
	char name[COMM_SIZE];
	char state; /* as in ps */
	pid_t parent;
	long threads;
	uint64_t cpu_ticks;
};

/*
 * Whether an errno from /proc only means that the process is gone. Where one of these functions
 * fails for another reason and returns no error, it admits the loss itself.
 */
static inline bool procfs_means_gone(int error)
{
	return error == ENOENT || error == ESRCH;
}

/* The process's folder in /proc, which stays that process's should its number be reused. */
int procfs_open(pid_t pid);
int procfs_each_mapping(pid_t pid,
			void (*visit)(const struct mapping_notice *mapping, void *context),
			void *context);
/* The link that reaches the file behind one of our descriptors. Allocated. */
char *procfs_link_to(int fd);
/* That file's path. Allocated, or NULL. */
char *procfs_path_of(int fd);
/* The link that reaches a mapped file, even a deleted one. Allocated. */
char *procfs_mapping_link(pid_t pid, uint64_t start, uint64_t end);
void procfs_each_process(void (*visit)(pid_t pid, void *context), void *context);
/* Returns false if the thread is gone. */
bool procfs_task_status(pid_t pid, pid_t tid, struct task_status *status);
/* In doubt, it is. */
bool procfs_is_running(pid_t pid);
/* A number in the process's status, such as that of "Uid", or else @fallback. */
long procfs_status_number(pid_t pid, const char *field, long fallback);
/* The process that a thread belongs to, or 0. */
pid_t procfs_process_of(pid_t tid);

void procfs_namespaces(int folder, uint32_t namespaces[NAMESPACE_KINDS]);
/* The process's cgroup v2, from the root of the hierarchy. Allocated, or NULL. */
char *procfs_cgroup(int folder);
