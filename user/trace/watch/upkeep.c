// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/upkeep.h"

#include <sys/inotify.h>
#include <utlist.h>

#include "base/background.h"

/* A library that nobody maps keeps its probes for a while, so that the next run misses nothing. */
#define IDLE_LIBRARIES_MAX 8
#define IDLE_TIME_MAX (5 * NS_PER_S)
#define LOCK_PATIENCE (100 * NS_PER_MS)

struct uses {
	uint64_t now;
	address_set devices; /* from which anything is mapped */
	bool wants_devices;
};

/*
 * A probe belongs to an inode and an offset. Were it to stay while cp writes other code there, it
 * would land in the middle of an instruction.
 */
static void release_written(struct libraries *libraries)
{
	struct library *library, *next;
	struct inotify_event notice;

	while (read(libraries->write_notices, &notice, sizeof(notice)) == sizeof(notice))
		DL_FOREACH_SAFE(libraries->list, library, next)
			if (notice.mask & IN_MODIFY && library->watch == notice.wd)
				library_release(libraries, library, "modified");
}

static void note_use(struct file *file, void *context)
{
	struct uses *uses = context;

	if (!file_is_mapped(file))
		return;
	if (file->library)
		file->library->used_at = uses->now;
	if (file->former_library)
		file->former_library->used_at = uses->now;
	if (uses->wants_devices)
		address_set_add(&uses->devices, file->stamp.device);
}

static void note_uses(struct uses *uses)
{
	LOCK_PROCESSES();

	file_each(note_use, uses);
}

/* For a library that nobody maps. @idle counts those that were not known beforehand. */
static bool is_unwanted(const struct libraries *libraries, const struct library *library,
			const struct uses *uses, size_t idle)
{
	bool keeps_mount_busy = !library->mount.number;

	/* A container's runtime waits for its image to be released. */
	if (library->is_gone ||
	    (library->is_in_image && !address_set_has(&uses->devices, library->stamp.device)))
		return true;
	if (library->is_known)
		return false;
	return idle > IDLE_LIBRARIES_MAX || ((libraries->releases_idle || keeps_mount_busy) &&
					     uses->now - library->used_at > IDLE_TIME_MAX);
}

static bool release_unwanted(struct libraries *libraries)
{
	bool have_mounts_changed = mounts_refresh(&libraries->mounts);
	struct uses uses = { .now = now_ns() };
	struct library *library, *next;
	size_t idle = 0;

	DL_FOREACH(libraries->list, library) {
		uses.wants_devices |= library->is_in_image;
		if (have_mounts_changed && library->mount.number)
			library->is_gone |= !mounts_include(&libraries->mounts, library->mount);
	}
	note_uses(&uses);
	DL_FOREACH(libraries->list, library)
		idle += !library->is_known && library->used_at < uses.now;
	DL_FOREACH_SAFE(libraries->list, library, next) {
		/* With more references, a worker is about to assign it to a file. */
		if (library->used_at == uses.now ||
		    library->references > 1u + library->is_being_checked ||
		    !is_unwanted(libraries, library, &uses, idle))
			continue;
		idle -= !library->is_known;
		library_release(libraries, library, "unused");
	}
	free(uses.devices.items);
	return uses.wants_devices;
}

bool upkeep_sweep(struct libraries *libraries)
{
	struct timespec deadline = timespec_of(clock_ns(CLOCK_REALTIME) + LOCK_PATIENCE);
	bool is_urgent;

	if (pthread_mutex_timedlock(&libraries->lock, &deadline))
		return true;
	release_written(libraries);
	is_urgent = release_unwanted(libraries);
	pthread_mutex_unlock(&libraries->lock);
	return is_urgent;
}

/* One check is enough to wait for a file system, or for all those of one user. */
static bool is_awaited(const struct libraries *libraries, const struct library *library)
{
	const struct library *other;

	DL_FOREACH(libraries->list, other)
		if (other->is_being_checked && (other->stamp.device == library->stamp.device ||
						(other->user && other->user == library->user)))
			return true;
	return false;
}

static struct library *begin_check(struct libraries *libraries, struct watch_job *job)
{
	struct library *library;
	LOCK_LIBRARIES(libraries);

	DL_FOREACH(libraries->list, library) {
		if (library->checked_at >= job->queued_at)
			continue;
		library->checked_at = now_ns();
		if (is_awaited(libraries, library))
			continue;
		library->is_being_checked = true;
		library->references++;
		LOCK_PROCESSES();

		schedule_step(job, NULL, library->path);
		break;
	}
	return library;
}

/* inotify does not see a write from another node of a shared file system. */
static void check(struct libraries *libraries, struct library *library)
{
	struct stat status;
	int err = fs_stat(NULL, library->handle, &status);
	LOCK_LIBRARIES(libraries);

	if (err == -ESTALE || err == -ENOENT || err == -ENOTCONN || (!err && !status.st_nlink))
		library->is_gone = true;
	else if (!err && !library->is_released &&
		 ((uint64_t)status.st_size != library->stamp.size ||
		  (library->watch < 0 &&
		   (uint64_t)status.st_mtim.tv_sec != library->stamp.modified / NS_PER_S)))
		library_release(libraries, library, "modified");
	library->is_being_checked = false;
	library_put_locked(library);
}

void upkeep_check_files(struct libraries *libraries, struct watch_job *job)
{
	for (struct library *library; (library = begin_check(libraries, job));)
		check(libraries, library);
}
