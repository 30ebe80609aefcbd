// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/callback_probe.h"

#include <utlist.h>

#include "trace/kernel/links.h"

#define PROBES_PER_PROCESS_MAX 64

struct callback_probe {
	struct traced_process *process;
	uint64_t address, mapped_at;
	struct links *links; /* NULL if it could not be probed */
	struct callback_probe *prev, *next;
};

/* Returns NULL if there is nothing to do. Otherwise the caller gets a reference to the file. */
static struct callback_probe *claim(struct callback_probe **probes, struct traced_process *process,
				    const struct callback_request *request, struct mapping *copy)
{
	LOCK_PROCESSES();
	struct mapping *mapping = process_mapping_at(process, request->address, request->time);
	struct callback_probe *callback;
	size_t count = 0;

	if (!mapping || !process->listed)
		return NULL;
	DL_FOREACH(*probes, callback) {
		if (callback->process != process)
			continue;
		if (callback->address == request->address && callback->mapped_at == mapping->since)
			return NULL;
		count++;
	}
	if (count == PROBES_PER_PROCESS_MAX)
		log_warning(
			"process %d has named more than %d functions to probe; further ones are not",
			process->pid, PROBES_PER_PROCESS_MAX);
	if (count > PROBES_PER_PROCESS_MAX)
		return NULL;
	callback = xzalloc(sizeof(*callback));
	*callback = (struct callback_probe){ process_get(process), request->address,
					     .mapped_at = mapping->since };
	DL_APPEND(*probes, callback);
	if (count == PROBES_PER_PROCESS_MAX)
		return NULL;
	*copy = *mapping;
	file_get(copy->file);
	return callback;
}

/* Returns the cause of a failure, or NULL. */
static const char *place(struct planning *planning, struct callback_probe *callback,
			 const struct callback_request *request, const struct mapping *mapping)
{
	struct traced_process *process = callback->process;
	__auto_close int handle = mapping_find_file(process->pid, process->fs, mapping);
	__auto_close int fd = fs_reopen(NULL, handle);
	struct callback_site probe = request->probe;
	const char *cause = "no function of a file starts there";
	plan_list plans = {};

	probe.offset = request->address - mapping->start + mapping->offset;
	if (fd >= 0)
		planning_for_callback(planning, fd, &probe, &plans);
	if (plans.count && plans.items->probe_count) {
		callback->links = links_create(fd, plans.items, request->library, process->pid);
		cause = callback->links ? NULL : strerror(errno);
	}
	free(plans.items);
	return cause;
}

void callback_probe_attach(struct callback_probe **probes, struct planning *planning,
			   struct traced_process *process, const struct callback_request *request)
{
	struct mapping mapping;
	struct callback_probe *callback = claim(probes, process, request, &mapping);
	const char *cause;

	if (!callback)
		return;
	cause = place(planning, callback, request, &mapping);
	if (cause && procfs_is_running(process->pid))
		log_warning("cannot probe %s at %#jx in process %d: %s", request->probe.name,
			    (uintmax_t)request->address, process->pid, cause);
	LOCK_PROCESSES();

	file_put(mapping.file);
}

static bool release_if_ended(struct traced_process *process, bool anyway)
{
	LOCK_PROCESSES();

	if (process->listed && !anyway)
		return false;
	process_put(process);
	return true;
}

void callback_probes_sweep(struct callback_probe **probes, bool all)
{
	struct callback_probe *callback, *next;

	DL_FOREACH_SAFE(*probes, callback, next) {
		if (!release_if_ended(callback->process, all))
			continue;
		if (callback->links)
			links_remove(callback->links);
		DL_DELETE(*probes, callback);
		free(callback);
	}
}
