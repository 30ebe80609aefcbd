// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/links.h"

#include <bpf/bpf.h>
#include <utlist.h>

#include "base/background.h"
#include "trace/kernel/features.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/procfs.h"
#include "trace/kernel/uprobe.h"
#include "trace/plug/plug.h"

/* A user must leave free one probe for every so many of their own. */
#define TAKEN_PER_FREE 4
/* The kernel's ENOTSUPP, which libc does not know. */
#define ERROR_UNSUPPORTED_INSTRUCTION 524

struct links {
	uint64_t inodes[2];
	uid_t user;
	/* Its number makes the path unique, by which probes are known without cookies. */
	int file;
	char path[sizeof((struct site_name){}.path)];
	uint32_t site_count;
	uint32_t sites[PLAN_PROBES_MAX];
	uint64_t offsets[PLAN_PROBES_MAX];
	int count, fds[2 * PLAN_PROBES_MAX];
	_Atomic int unclaimed, unclosed; /* while it is being removed */
	struct links *prev, *next;
};

enum group {
	AT_ENTRIES,
	AT_RETURNS,
	AT_RETURN_INSTRUCTIONS
};

/* Guards the two below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct links *all_links;
static bool is_taken[SITES_MAX];

static bool belongs(const struct planned_probe *probe, enum group group)
{
	if (probe->is_return_instruction)
		return group == AT_RETURN_INSTRUCTIONS;
	return group == AT_ENTRIES || (group == AT_RETURNS && probe->site.returns == RETURN_PROBED);
}

static int keep(struct links *links, int fd)
{
	if (fd >= 0)
		links->fds[links->count++] = fd;
	return MIN(fd, 0);
}

static int attach_group(struct links *links, const struct plan *plan, enum group group, pid_t pid)
{
	const struct runtime *runtime = runtimes[plan->runtime];
	uint64_t offsets[PLAN_PROBES_MAX], cookies[PLAN_PROBES_MAX];
	struct uprobe_request request = {
		.path = links->path,
		.pid = pid,
		.on_return = group == AT_RETURNS,
		.offsets = offsets,
		.cookies = kernel_has(FEATURE_COOKIES) ? cookies : NULL,
	};
	int err = 0;

	for (uint32_t i = 0; i < plan->probe_count; i++) {
		if (!belongs(&plan->probes[i], group))
			continue;
		offsets[request.count] = plan->probes[i].offset;
		cookies[request.count++] = links->sites[i];
	}
	if (!request.count)
		return 0;
	request.program = kernel_program(group == AT_ENTRIES ? runtime->entry_program :
							       runtime->return_program);
	if (kernel_has(FEATURE_MULTI_LINKS))
		return keep(links, uprobe_attach_many(&request));
	for (uint32_t i = 0; i < request.count && !err; i++)
		err = keep(links, uprobe_attach_one(&request, i));
	return err;
}

static struct site_name name_of(const struct links *links, uint32_t index)
{
	struct site_name name = { .offset = links->offsets[index] };

	memcpy(name.path, links->path, sizeof(name.path));
	return name;
}

static bool has_room(uid_t user, uint32_t count)
{
	size_t own = count, taken = count;
	const struct links *links;

	DL_FOREACH(all_links, links) {
		taken += links->site_count;
		own += links->user == user ? links->site_count : 0;
	}
	return taken + own / TAKEN_PER_FREE <= SITES_MAX;
}

bool links_have_room(uid_t user, uint32_t probe_count)
{
	bool room;

	pthread_mutex_lock(&lock);
	room = has_room(user, probe_count);
	pthread_mutex_unlock(&lock);
	return room;
}

static int take_sites(struct links *links, const struct plan *plan)
{
	bool room;

	pthread_mutex_lock(&lock);
	room = has_room(links->user, plan->probe_count);
	for (uint32_t index = 0; room && links->site_count < plan->probe_count; index++) {
		if (is_taken[index])
			continue;
		is_taken[index] = true;
		links->offsets[links->site_count] = plan->probes[links->site_count].offset;
		links->sites[links->site_count++] = index;
	}
	DL_APPEND(all_links, links);
	pthread_mutex_unlock(&lock);
	return room ? 0 : -E2BIG;
}

static int describe_site(const struct links *links, uint32_t probe, struct site site,
			 uint32_t library)
{
	struct site_name name = name_of(links, probe);
	uint32_t index = links->sites[probe];

	site.library = library;
	if (bpf_map_update_elem(kernel_map("sites"), &index, &site, BPF_ANY))
		return -errno;
	if (kernel_has(FEATURE_COOKIES))
		return 0;
	return bpf_map_update_elem(kernel_map("site_names"), &name, &index, BPF_ANY);
}

struct links *links_create(const struct links_request *request, const struct plan *plan)
{
	struct links *links = xzalloc(sizeof(*links));
	__auto_free char *path = NULL;
	pid_t pid = request->pid;
	int err;

	links->user = request->user;
	memcpy(links->inodes, request->inodes, sizeof(links->inodes));
	err = take_sites(links, plan);
	links->file = fcntl(request->file, F_DUPFD_CLOEXEC, 0);
	if (links->file < 0)
		err = -errno;
	path = procfs_link_to(links->file);
	copy_string(links->path, path);
	for (uint32_t i = 0; i < plan->probe_count && !err; i++)
		err = describe_site(links, i, plan->probes[i].site, request->library);
	/* Entries last: a call that is seen to begin is then also seen to end. */
	err = err ?: attach_group(links, plan, AT_RETURNS, pid);
	err = err ?: attach_group(links, plan, AT_RETURN_INSTRUCTIONS, pid);
	err = err ?: attach_group(links, plan, AT_ENTRIES, pid);
	if (!err)
		return links;
	links_remove(links);
	errno = -err;
	return NULL;
}

const char *links_strerror(int err)
{
	if (err == -E2BIG)
		return "too many libraries are in use at once";
	if (err == -ERROR_UNSUPPORTED_INSTRUCTION)
		return "the kernel cannot probe one of its instructions";
	return strerror(-err);
}

address_set links_offsets_in(uint64_t inode)
{
	const struct links *links;
	address_set offsets = {};

	pthread_mutex_lock(&lock);
	DL_FOREACH(all_links, links) {
		/* overlayfs may put the number of the layer in the upper bits. */
		if ((uint32_t)inode != (uint32_t)links->inodes[0] &&
		    (uint32_t)inode != (uint32_t)links->inodes[1])
			continue;
		for (uint32_t i = 0; i < links->site_count; i++)
			address_set_add(&offsets, links->offsets[i]);
	}
	pthread_mutex_unlock(&lock);
	return offsets;
}

static void destroy(struct links *links)
{
	pthread_mutex_lock(&lock);
	for (uint32_t i = 0; i < links->site_count; i++) {
		struct site_name name = name_of(links, i);

		if (!kernel_has(FEATURE_COOKIES))
			bpf_map_delete_elem(kernel_map("site_names"), &name);
		is_taken[links->sites[i]] = false;
	}
	DL_DELETE(all_links, links);
	pthread_mutex_unlock(&lock);
	close_descriptor(&links->file);
	free(links);
}

static void close_one(void *argument)
{
	struct links *links = argument;

	close(links->fds[--links->unclaimed]);
	if (!--links->unclosed)
		destroy(links);
}

void links_remove(struct links *links)
{
	int count = links->count;

	links->unclaimed = links->unclosed = count;
	if (!count)
		destroy(links);
	while (count--)
		background_run(close_one, links);
}
