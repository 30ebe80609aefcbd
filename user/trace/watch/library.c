// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/library.h"

#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "base/background.h"
#include "event/loss.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/links.h"
#include "trace/process/translator.h"
#include "trace/watch/library_events.h"

/* Time for whoever is overwriting a library to finish. */
#define REWRITE_TIME NS_PER_S

int libraries_open(struct libraries *libraries)
{
	libraries->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	libraries->mounts = (struct mount_table)MOUNT_TABLE_INITIALIZER;
	libraries->write_notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return libraries->write_notices < 0 ? -errno : 0;
}

struct library *library_find(struct libraries *libraries, struct stamp stamp)
{
	struct library *library;
	LOCK_LIBRARIES(libraries);

	DL_FOREACH(libraries->list, library)
		if (stamps_equal(library->stamp, stamp))
			break;
	if (library)
		library->references++;
	return library;
}

struct library *library_of(struct libraries *libraries, const struct file *file)
{
	LOCK_LIBRARIES(libraries);
	LOCK_PROCESSES();

	if (file->library)
		file->library->references++;
	return file->library;
}

void library_assign(struct libraries *libraries, struct library *library, struct file *file)
{
	LOCK_LIBRARIES(libraries);
	LOCK_PROCESSES();

	if (library && library->is_released) {
		file->retry_at = now_ns();
		return;
	}
	if (file->library && file->library != library)
		file->former_library = file->library;
	file->library = library;
	file->examined_at = now_ns();
	file->retry_at = file->failures = file->probes_wanted = 0;
}

static void close_in_background(void *fd)
{
	close((int)(intptr_t)fd);
}

void library_put_locked(struct library *library)
{
	if (--library->references)
		return;
	/* This may be the last use of a file system, whose end takes time. */
	if (library->handle >= 0)
		background_run(close_in_background, (void *)(intptr_t)library->handle);
	free(library->plans.items);
	free(library->path);
	free(library);
}

void library_put(struct libraries *libraries, struct library *library)
{
	LOCK_LIBRARIES(libraries);

	library_put_locked(library);
}

static void remove_links(struct library *library)
{
	for (size_t i = 0; i < library->plans.count; i++)
		if (library->attached[i].links)
			links_remove(library->attached[i].links);
}

static void remove_probes(struct libraries *libraries, struct library *library)
{
	remove_links(library);
	for (size_t i = 0; i < library->plans.count && library->attached[i].id; i++)
		libraries->listener.learn_plan(libraries->listener.decoder, library->attached[i].id,
					       NULL);
}

static int place_probes(struct libraries *libraries, struct library *library, size_t index)
{
	const struct plan *plan = &library->plans.items[index];
	struct links_request request = { .file = library->handle,
					 .inodes = { library->stamp.inode, library->inode.number },
					 .library = ++libraries->last_id,
					 .user = library->user };
	int err;

	library->attached[index].id = request.library;
	libraries->listener.learn_plan(libraries->listener.decoder, request.library, plan);
	library->attached[index].links = links_create(&request, plan);
	err = library->attached[index].links ? 0 : -errno;
	if (err == -E2BIG || is_shortage(err))
		return err;
	if (err)
		loss_admit("probe", 0, "cannot probe %s: %s", library->path, links_strerror(err));
	return 0;
}

struct release {
	const struct library *library;
	bool is_needed_again, is_mapped;
};

static void forget_in_file(struct file *file, void *context)
{
	struct release *release = context;

	if (file->former_library == release->library)
		file->former_library = NULL;
	if (file->library != release->library)
		return;
	file->library = NULL;
	file->examined_at = 0;
	release->is_mapped |= file_is_mapped(file);
	if (release->is_needed_again && file_is_mapped(file))
		file->retry_at = now_ns() + REWRITE_TIME;
}

static void forget_in_files(const struct library *library, bool is_modified)
{
	struct release release = { library, is_modified, false };
	LOCK_PROCESSES();

	file_each(forget_in_file, &release);
	if (is_modified && release.is_mapped)
		loss_admit("library", 0,
			   "%s was written to while in use, so it is without probes for a moment",
			   library->path);
}

static void unwatch(struct libraries *libraries, const struct library *library)
{
	const struct library *other;

	/* A file has one watch, and before and after a copy-up it is two libraries. */
	DL_SEARCH_SCALAR(libraries->list, other, watch, library->watch);
	if (!other)
		inotify_rm_watch(libraries->write_notices, library->watch);
}

void library_release(struct libraries *libraries, struct library *library, const char *cause)
{
	if (!libraries->without_probes)
		library_tell_detach(&libraries->listener, library, cause);
	remove_probes(libraries, library);
	forget_in_files(library, !strcmp(cause, "modified"));
	DL_DELETE(libraries->list, library);
	unwatch(libraries, library);
	library->is_released = true;
	library_put_locked(library);
}

static bool have_same_contents(struct stamp a, struct stamp b)
{
	return a.size == b.size && a.modified == b.modified;
}

/* Two containers may reach one inode, and probing it twice would report every call twice. */
static struct library *find_twin(struct libraries *libraries, const struct library *new)
{
	struct library *library, *next;
	struct stamp now;

	DL_FOREACH_SAFE(libraries->list, library, next) {
		if (memcmp(&library->inode, &new->inode, sizeof(new->inode)) != 0)
			continue;
		if (have_same_contents(library->stamp, new->stamp))
			return library;
		/* Otherwise, btrfs has used one number in two subvolumes. */
		if (!stamp_of(NULL, library->handle, &now) &&
		    !have_same_contents(library->stamp, now))
			library_release(libraries, library, "modified");
	}
	return NULL;
}

/* Prefers a handle in a clone of the mount, which does not keep the mount itself busy. */
static int hold_file(struct library *library, const struct library_source *source)
{
	__auto_free char *link = procfs_link_to(source->fd);
	__auto_close int outside = fs_find_outside(source->fs, library->path, library->stamp.device,
						   library->stamp.inode);
	struct stamp stamp;

	library->is_outside =
		!stamp_of(source->fs, outside, &stamp) && stamps_equal(stamp, library->stamp);
	library->is_in_image = fs_is_foreign(source->fs) && !library->is_outside;
	library->handle = library->is_outside ? mounts_clone(outside, &library->mount) : -1;
	if (library->handle >= 0)
		return 0;
	library->mount = (struct mount_id){};
	library->handle = open(link, O_PATH | O_CLOEXEC);
	return library->handle < 0 ? -errno : 0;
}

/*
 * The kernel reads a probed instruction when it first finds the file mapped. Later it would ignore
 * a failure, and some file systems refuse it the page. So the file is mapped while it gets its
 * probes, with those pages in memory. That also keeps the kernel from waiting for the file system
 * while it holds up every fork on the node.
 */
static int lock_probed_pages(const struct library *library, const struct library_source *source,
			     const uint8_t *image)
{
	ACT_AS(user, source->fs ? &source->fs->rights : NULL);

	vec_for_each(plan, &library->plans)
		for (uint32_t i = 0; i < plan->probe_count; i++)
			/* A sanitizer turns libc's mlock() off. */
			if (plan->probes[i].offset >= library->stamp.size ||
			    syscall(SYS_mlock, image + plan->probes[i].offset, 1))
				return -EIO;
	return 0;
}

static int enlist(struct libraries *libraries, struct library *library, int fd,
		  struct library **result)
{
	__auto_free char *link = procfs_link_to(fd);
	LOCK_LIBRARIES(libraries);
	int err = kernel_real_inode(fd, &library->inode);
	struct library *twin = err ? NULL : find_twin(libraries, library);

	if (twin) {
		log_verbose("%s is the same file as %s", library->path, twin->path);
		twin->is_known |= library->is_known;
		twin->references++;
		*result = twin;
	}
	if (err || twin)
		return err;
	library->watch = inotify_add_watch(libraries->write_notices, link, IN_MODIFY);
	for (size_t i = 0; i < library->plans.count && !err && !libraries->without_probes; i++)
		err = place_probes(libraries, library, i);
	if (err) {
		remove_probes(libraries, library);
		unwatch(libraries, library);
		return err;
	}
	if (!libraries->without_probes)
		library_tell_attach(&libraries->listener, library);
	library->live_at = library->used_at = now_ns();
	library->references += 2; /* the list's and the caller's */
	DL_APPEND(libraries->list, library);
	*result = library;
	return 0;
}

int library_attach(struct libraries *libraries, const struct library_source *source,
		   plan_list *plans, struct library **result)
{
	struct library *library = xzalloc(sizeof(*library));
	void *image = MAP_FAILED;
	int err;

	*library = (struct library){ .path = xstring(source->path),
				     .handle = -1,
				     .user = source->fs ? source->fs->rights.uid : 0,
				     .plans = *plans,
				     .is_late = source->is_late,
				     .is_known = source->is_known,
				     .references = 1 };
	err = stamp_of(source->fs, source->fd, &library->stamp) ?: hold_file(library, source);
	if (!err) {
		image = mmap(NULL, library->stamp.size, PROT_READ, MAP_PRIVATE, source->fd, 0);
		err = image == MAP_FAILED ? -errno : lock_probed_pages(library, source, image);
	}
	err = err ?: enlist(libraries, library, source->fd, result);
	translators_clean_all();
	if (image != MAP_FAILED)
		munmap(image, library->stamp.size);
	library_put(libraries, library);
	return err;
}

void libraries_stop(struct libraries *libraries)
{
	struct library *library;

	/* Whoever has the lock now is stuck in the kernel. */
	if (pthread_mutex_trylock(&libraries->lock))
		return;
	DL_FOREACH(libraries->list, library)
		remove_links(library);
	background_run(close_in_background, (void *)(intptr_t)libraries->write_notices);
	pthread_mutex_unlock(&libraries->lock);
}

void libraries_free(struct libraries *libraries)
{
	struct library *library, *next;

	DL_FOREACH_SAFE(libraries->list, library, next) {
		forget_in_files(library, false);
		library_put_locked(library);
	}
	mounts_free(&libraries->mounts);
}
