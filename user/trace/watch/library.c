// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/library.h"

#include <sys/inotify.h>
#include <utlist.h>

#include "base/background.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/links.h"
#include "trace/plug/plug.h"

/* A library that nobody maps keeps its probes for a while, so that the next run misses nothing. */
#define IDLE_LIBRARIES_MAX 8
#define IDLE_TIME_MAX (5 * NS_PER_S)

int libraries_open(struct libraries *libraries, const struct watcher_listener *listener,
		   bool release_idle)
{
	*libraries = (struct libraries){ .listener = *listener, .releases_idle = release_idle };
	libraries->write_notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return libraries->write_notices < 0 ? -errno : 0;
}

struct library *library_find(struct libraries *libraries, struct stamp stamp)
{
	struct library *library;

	DL_FOREACH(libraries->list, library)
		if (stamps_equal(library->stamp, stamp))
			break;
	return library;
}

static struct event *new_event(const char *type, const struct library *library, size_t index)
{
	const struct plan *plan = &library->plans.items[index];
	struct event *event = event_new(type);
	struct value *missing;

	event->mono_ns = now_ns();
	value_add_string(&event->fields, "runtime", runtimes[plan->runtime]->name);
	value_add_string(&event->fields, "library", library->path);
	missing = value_add_array(&event->fields, "missing");
	for (uint32_t i = 0; i < plan->missing_count; i++)
		value_add_string(missing, NULL, plan->missing[i].name);
	for (uint32_t i = 0; i < plan->probe_count && !library->attached[index].links; i++)
		if (!plan->probes[i].is_return_instruction)
			value_add_string(missing, NULL, plan->probes[i].name);
	return event;
}

static void attach_plan(struct libraries *libraries, struct library *library, size_t index)
{
	const struct plan *plan = &library->plans.items[index];
	struct links *links;
	struct value *probes;
	struct event *event;

	library->attached[index].id = ++libraries->last_id;
	libraries->listener.learn_plan(libraries->listener.decoder, libraries->last_id, plan);
	links = library->attached[index].links =
		links_create(library->fd, plan, libraries->last_id, 0);
	if (!links)
		log_warning("cannot probe %s: %s", library->path,
			    errno == E2BIG ? "too many libraries are in use at once" :
					     strerror(errno));

	event = new_event("attach", library, index);
	value_add_string(&event->fields, "product", *plan->product ? plan->product : NULL);
	value_add_string(&event->fields, "build_id", *plan->build_id ? plan->build_id : NULL);
	probes = value_add_array(&event->fields, "probes");
	for (uint32_t i = 0; i < plan->probe_count && links; i++)
		if (!plan->probes[i].is_return_instruction)
			value_add_string(probes, NULL, plan->probes[i].name);
	value_add_bool(&event->fields, "late", library->late);
	libraries->listener.post_event(libraries->listener.decoder, event);
}

static void forget_in_file(struct file *file, void *library)
{
	if (file->library != library)
		return;
	file->library = NULL;
	file->examined_at = 0;
}

static void forget_in_files(struct library *library)
{
	LOCK_PROCESSES();

	file_each(forget_in_file, library);
}

/* Without a @cause, tracing is ending and there is nothing to tell. */
static void release(struct libraries *libraries, struct library *library, const char *cause)
{
	for (size_t i = 0; i < library->plans.count; i++) {
		struct event *event = cause ? new_event("detach", library, i) : NULL;

		if (library->attached[i].links)
			links_remove(library->attached[i].links);
		if (!event)
			continue;
		value_add_string(&event->fields, "cause", cause);
		libraries->listener.post_event(libraries->listener.decoder, event);
		libraries->listener.learn_plan(libraries->listener.decoder, library->attached[i].id,
					       NULL);
	}
	forget_in_files(library);
	DL_DELETE(libraries->list, library);
	inotify_rm_watch(libraries->write_notices, library->watch);
	close(library->fd);
	free(library->plans.items);
	free(library->path);
	free(library);
}

/* Two containers may reach one inode, and probing it twice would report every call twice. */
static struct library *find_twin(struct libraries *libraries, struct real_inode inode,
				 struct stamp stamp)
{
	struct library *library, *next;

	DL_FOREACH_SAFE(libraries->list, library, next) {
		if (!inode.number || memcmp(&library->inode, &inode, sizeof(inode)) != 0)
			continue;
		if (library->stamp.size == stamp.size && library->stamp.modified == stamp.modified)
			return library;
		/* Otherwise, btrfs has used one number in two subvolumes. */
		if (!stamps_equal(library->stamp, stamp_of(library->fd)))
			release(libraries, library, "modified");
	}
	return NULL;
}

struct library *library_attach(struct libraries *libraries, int fd, const char *path,
			       plan_list *plans, bool late)
{
	__auto_free char *link = procfs_link_to(fd);
	struct real_inode inode = {};
	struct library *library;

	if (kernel_real_inode(fd, &inode))
		inode.number = 0;
	library = find_twin(libraries, inode, stamp_of(fd));
	if (library) {
		free(plans->items);
		return library;
	}
	library = xzalloc(sizeof(*library));
	*library = (struct library){
		.path = xstring(path),
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.stamp = stamp_of(fd),
		.inode = inode,
		.plans = *plans,
		.late = late,
		.watch = inotify_add_watch(libraries->write_notices, link, IN_MODIFY),
	};
	for (size_t i = 0; i < plans->count; i++)
		attach_plan(libraries, library, i);
	library->live_at = library->used_at = now_ns();
	DL_APPEND(libraries->list, library);
	return library;
}

/*
 * A probe belongs to an inode and an offset. Were it to stay while cp writes other code there, it
 * would land in the middle of an instruction.
 */
void libraries_check_writes(struct libraries *libraries)
{
	struct library *library, *next;
	struct inotify_event notice;

	while (read(libraries->write_notices, &notice, sizeof(notice)) == sizeof(notice))
		DL_FOREACH_SAFE(libraries->list, library, next)
			if (notice.mask & IN_MODIFY && library->watch == notice.wd)
				release(libraries, library, "modified");
}

static void note_use(struct file *file, void *now)
{
	if (file->library && file->references)
		file->library->used_at = *(uint64_t *)now;
}

static void note_uses(uint64_t now)
{
	LOCK_PROCESSES();

	file_each(note_use, &now);
}

static bool is_deleted(const struct library *library)
{
	struct stat status;

	return fstat(library->fd, &status) || !status.st_nlink;
}

void libraries_sweep(struct libraries *libraries)
{
	struct library *library, *next;
	uint64_t now = now_ns();
	size_t idle = 0;

	note_uses(now);
	DL_FOREACH(libraries->list, library)
		idle += library->late && library->used_at < now;
	DL_FOREACH_SAFE(libraries->list, library, next) {
		bool is_idle = library->used_at < now;
		bool expired = libraries->releases_idle && now - library->used_at > IDLE_TIME_MAX;

		/* inotify does not see a write from another node of a shared file system. */
		if (!is_deleted(library) && library->stamp.size != stamp_of(library->fd).size) {
			release(libraries, library, "modified");
		} else if (is_idle && (is_deleted(library) ||
				       (library->late && (expired || idle > IDLE_LIBRARIES_MAX)))) {
			idle -= library->late;
			release(libraries, library, "unused");
		}
	}
}

static void close_notices(void *fd)
{
	close((int)(intptr_t)fd);
}

void libraries_close(struct libraries *libraries)
{
	while (libraries->list)
		release(libraries, libraries->list, NULL);
	background_run(close_notices, (void *)(intptr_t)libraries->write_notices);
}
