// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/links.h"

#include <bpf/bpf.h>

#include "base/background.h"
#include "trace/kernel/features.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/procfs.h"
#include "trace/kernel/uprobe.h"
#include "trace/plug/plug.h"

struct links {
	/* Its number makes the path unique, by which probes are known without cookies. */
	int file;
	char path[sizeof((struct site_name){}.path)];
	uint32_t site_count;
	uint32_t sites[PLAN_PROBES_MAX];
	uint64_t offsets[PLAN_PROBES_MAX];
	int count, fds[2 * PLAN_PROBES_MAX];
	_Atomic int unclaimed, unclosed; /* while it is being removed */
};

enum group {
	AT_ENTRIES,
	AT_RETURNS,
	AT_RETURN_INSTRUCTIONS
};

static _Atomic bool is_taken[SITES_MAX];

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

static int add_site(struct links *links, const struct planned_probe *probe, uint32_t library)
{
	struct site site = probe->site;
	struct site_name name;
	uint32_t index = 0;

	while (is_taken[index])
		if (++index == SITES_MAX)
			return -E2BIG;
	is_taken[index] = true;
	site.library = library;
	links->sites[links->site_count] = index;
	links->offsets[links->site_count] = probe->offset;
	name = name_of(links, links->site_count++);
	if (bpf_map_update_elem(kernel_map("sites"), &index, &site, BPF_ANY))
		return -errno;
	if (kernel_has(FEATURE_COOKIES))
		return 0;
	return bpf_map_update_elem(kernel_map("site_names"), &name, &index, BPF_ANY);
}

struct links *links_create(int fd, const struct plan *plan, uint32_t library, pid_t pid)
{
	struct links *links = xzalloc(sizeof(*links));
	__auto_free char *path = NULL;
	int err;

	links->file = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	err = links->file < 0 ? -errno : 0;
	path = procfs_link_to(links->file);
	copy_string(links->path, path);
	for (uint32_t i = 0; i < plan->probe_count && !err; i++)
		err = add_site(links, &plan->probes[i], library);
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

static void destroy(struct links *links)
{
	for (uint32_t i = 0; i < links->site_count; i++) {
		struct site_name name = name_of(links, i);

		if (!kernel_has(FEATURE_COOKIES))
			bpf_map_delete_elem(kernel_map("site_names"), &name);
		is_taken[links->sites[i]] = false;
	}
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
