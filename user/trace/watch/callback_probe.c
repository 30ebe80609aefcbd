// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/callback_probe.h"

#include <utlist.h>

#include "event/loss.h"
#include "trace/kernel/links.h"

#define PROBES_PER_PROCESS_MAX 64

struct callback_probe {
	struct traced_process *process;
	uint64_t address, mapped_at;
	struct links *links; /* NULL if it could not be probed */
	bool is_being_placed;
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

	process->callbacks_owed--;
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
		loss_admit(
			"probe", process->pid,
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
	callback->is_being_placed = true;
	process->callbacks_owed++;
	*copy = *mapping;
	file_get(copy->file);
	return callback;
}

/* Returns -ENODATA if no function starts there. */
static int place(struct planning *planning, struct callback_probe *callback,
		 const struct callback_request *request, const struct mapping *mapping)
{
	pid_t pid = callback->process->pid;
	struct fs_context *fs = fs_context_create(pid, 0);
	__auto_close int handle = mapping_find_file(pid, fs, mapping);
	__auto_close int fd = fs_reopen_anyhow(fs, handle);
	struct links_request links = { handle, .library = request->library, pid, fs->rights.uid };
	struct callback_site probe = request->probe;
	plan_list plans = {};
	int err;

	probe.offset = request->address - mapping->start + mapping->offset;
	if (fs_is_foreign(fs))
		inspector_read_as(&planning->inspector, &fs->rights);
	err = fd < 0 ? fd : planning_for_callback(planning, fd, &probe, &plans);
	if (!err && !plans.items->probe_count)
		err = -ENODATA;
	if (!err) {
		callback->links = links_create(&links, plans.items);
		err = callback->links ? 0 : -errno;
	}
	free(plans.items);
	fs_context_free(fs);
	return mapping->file->inode ? err : -ENODATA;
}

void callback_probe_attach(struct callback_probe **probes, struct planning *planning,
			   struct traced_process *process, const struct callback_request *request)
{
	struct mapping mapping;
	struct callback_probe *callback = claim(probes, process, request, &mapping);
	int err;

	if (!callback)
		return;
	err = place(planning, callback, request, &mapping);
	if (!err)
		log_verbose("probing %s at %#jx in process %d", request->probe.name,
			    (uintmax_t)request->address, process->pid);
	else if (procfs_is_running(process->pid))
		loss_admit("probe", process->pid, "cannot probe %s at %#jx in process %d: %s",
			   request->probe.name, (uintmax_t)request->address, process->pid,
			   err == -ENODATA ? "no function of a file starts there" :
					     planning_strerror(err));
	LOCK_PROCESSES();

	callback->is_being_placed = false;
	process->callbacks_owed--;
	process->callback_probed_at = now_ns();
	file_put(mapping.file);
}

static struct callback_probe *take_ended(struct callback_probe **probes, bool all)
{
	struct callback_probe *callback, *next, *ended = NULL;
	LOCK_PROCESSES();

	DL_FOREACH_SAFE(*probes, callback, next) {
		if (callback->is_being_placed || (callback->process->listed && !all))
			continue;
		process_put(callback->process);
		DL_DELETE(*probes, callback);
		DL_APPEND(ended, callback);
	}
	return ended;
}

void callback_probes_sweep(struct callback_probe **probes, bool all)
{
	struct callback_probe *ended = take_ended(probes, all), *callback, *next;

	DL_FOREACH_SAFE(ended, callback, next) {
		if (callback->links)
			links_remove(callback->links);
		free(callback);
	}
}
