// SPDX-License-Identifier: BSD-2-Clause
#include "recording/rotation.h"

#include <fnmatch.h>

#include "recording/folder.h"
#include "recording/pins.h"
#include "recording/thinning.h"

/* Beyond this many, thinned parts are joined. */
#define MANY_PARTS 64

enum file_kind {
	FILE_PART,
	FILE_JITDUMP,
	FILE_OBJECT
};

/* One that may be removed. */
struct old_file {
	uint64_t order, size; /* the size is 0 once it is gone */
	enum file_kind kind;
	uint64_t number;
	int level; /* that a part has been thinned to */
	char *path;
};

struct stock {
	VEC(struct old_file) files;
	uint64_t size; /* of all files, ours or not, but for the events file and the drafts */
	uint64_t last_part;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t limit;
static struct stock stock; /* as last seen, with the size of what has been added since */
static bool has_stock;
static uint64_t drafts;
static struct removed removed;

static uint64_t part_size(void)
{
	return limit / ROTATION_PARTS;
}

/* The events file and the copy of a part that is being thinned may take the rest. */
static uint64_t budget(void)
{
	return limit - 3 * part_size();
}

static bool fits(uint64_t extra)
{
	return stock.size + drafts + extra <= budget();
}

static void count_file(const char *path, const struct stat *status, void *context)
{
	struct old_file file = { .order = status->st_mtim.tv_sec * NS_PER_S +
					  status->st_mtim.tv_nsec,
				 .size = status->st_size };
	struct stock *fresh = context;

	if (!strcmp(path, EVENTS_FILE) || starts_with(path, DRAFT_PREFIX))
		return;
	fresh->size += file.size;
	if (!fnmatch("events.+([0-9]).jsonl", path, FNM_EXTMATCH))
		file.number = strtoull(path + strlen("events."), NULL, 10);
	else if (!fnmatch("*jit-[0-9]*.dump", path, 0))
		file.kind = FILE_JITDUMP;
	else if (!fnmatch(OBJECTS_FOLDER "/*.co", path, 0))
		file.kind = FILE_OBJECT;
	else
		return;
	fresh->last_part = MAX(fresh->last_part, file.number);
	if (!S_ISREG(status->st_mode))
		return;
	for (size_t i = 0; file.kind == FILE_PART && i < stock.files.count; i++)
		if (stock.files.items[i].number == file.number)
			file.level = stock.files.items[i].level;
	/* Parts that were closed within one tick of the file system's clock still go in order. */
	file.order += file.number;
	file.path = xstring(path);
	*vec_add(&fresh->files) = file;
}

static void replace_stock(struct stock fresh)
{
	vec_for_each(file, &stock.files)
		free(file->path);
	free(stock.files.items);
	stock = fresh;
}

static void take_stock(void)
{
	struct stock fresh = {};

	folder_each_file(count_file, &fresh);
	sort_by_first_word(fresh.files.items, fresh.files.count, sizeof(struct old_file));
	replace_stock(fresh);
	has_stock = true;
}

static void shrink(struct old_file *file, uint64_t size)
{
	stock.size -= file->size - size;
	file->size = size;
}

static void thin(struct old_file *file, int level)
{
	if (file->kind != FILE_PART || !file->size || file->level >= level)
		return;
	shrink(file, thin_parts(&file->path, 1, level, &removed));
	file->level = level;
}

static void remove_unused(struct old_file *file, enum file_kind kind)
{
	if (file->kind != kind || !file->size || pins_hold(file->path) || folder_remove(file->path))
		return;
	shrink(file, 0);
	removed.counts[kind == FILE_JITDUMP ? REMOVED_JITDUMPS : REMOVED_OBJECTS]++;
}

/* Old failures must not leave the jobs of today without room. */
static void bound_failures(void)
{
	uint64_t newer = 0;

	for (size_t i = stock.files.count; i--;) {
		struct old_file *file = &stock.files.items[i];

		newer += file->level == KEEP_LONGEST ? file->size : 0;
		if (file->level == KEEP_LONGEST && newer > limit / 4)
			thin(file, KEEP_NOTHING);
	}
}

/* Oldest first, for as long as @extra more bytes do not fit. */
#define for_each_until_fit(file, extra)  \
	vec_for_each(file, &stock.files) \
		if (!fits(extra))

static void give_up_lesser_things(uint64_t extra)
{
	for_each_until_fit(file, extra)
		remove_unused(file, FILE_JITDUMP);
	for_each_until_fit(file, extra)
		thin(file, KEEP_LONGER);
	for_each_until_fit(file, extra) {
		remove_unused(file, FILE_OBJECT);
		thin(file, KEEP_LONGEST);
		if (file->kind == FILE_PART)
			bound_failures();
	}
}

static void give_up_objects_in_use(uint64_t extra)
{
	while (!fits(extra) && pins_release_one())
		for_each_until_fit(file, extra)
			remove_unused(file, FILE_OBJECT);
}

/* For an instant, a reader may see the joined events twice. So this is done rarely. */
static void join_small_parts(void)
{
	VEC(char *) paths = {};
	uint64_t size = 0, parts = 0;
	int level = KEEP_BRIEFLY;

	vec_for_each(file, &stock.files) {
		parts += file->kind == FILE_PART && file->size;
		file->order = file->kind == FILE_PART && file->size ? file->number : UINT64_MAX;
	}
	if (parts <= MANY_PARTS)
		return;
	sort_by_first_word(stock.files.items, stock.files.count, sizeof(struct old_file));
	for (struct old_file *file = stock.files.items; file <= stock.files.items + parts; file++) {
		bool is_end = file == stock.files.items + parts;

		if (is_end || file->level != level || size + file->size > part_size()) {
			if (paths.count > 1)
				thin_parts(paths.items, paths.count, KEEP_BRIEFLY, &removed);
			paths.count = size = 0;
		}
		if (!is_end) {
			*vec_add(&paths) = file->path;
			size += file->size;
			level = file->level;
		}
	}
	free(paths.items);
}

void rotation_set_limit(uint64_t max_size)
{
	pthread_mutex_lock(&lock);
	limit = max_size;
	replace_stock((struct stock){});
	pins_clear();
	pthread_mutex_unlock(&lock);
}

void rotation_follow(const struct event *event)
{
	if (!limit || event->about->retention == KEEP_BRIEFLY)
		return;
	pthread_mutex_lock(&lock);
	pins_follow(event);
	pthread_mutex_unlock(&lock);
}

int rotation_retire_events(void)
{
	__auto_free char *name = NULL;
	int err;

	pthread_mutex_lock(&lock);
	take_stock();
	name = xformat("events.%ju.jsonl", (uintmax_t)stock.last_part + 1);
	err = folder_rename(EVENTS_FILE, name);
	pthread_mutex_unlock(&lock);
	return err;
}

void rotation_prune(void)
{
	pthread_mutex_lock(&lock);
	take_stock();
	give_up_lesser_things(0);
	give_up_objects_in_use(0);
	for_each_until_fit(file, 0)
		thin(file, KEEP_NOTHING);
	join_small_parts();
	pthread_mutex_unlock(&lock);
}

void rotation_tell(struct buf *lines, const struct event *latest)
{
	pthread_mutex_lock(&lock);
	removed_tell(&removed, lines, latest);
	pthread_mutex_unlock(&lock);
}

bool rotation_reserve(uint64_t size)
{
	bool has_room = true;

	pthread_mutex_lock(&lock);
	if (limit && drafts + size > limit / 2) {
		has_room = false;
	} else if (limit && (!has_stock || !fits(size))) {
		take_stock();
		/* With some to spare, or each further piece would have us look again. */
		give_up_lesser_things(size + part_size() / 2);
		give_up_objects_in_use(size);
		has_room = fits(size);
	}
	drafts += has_room ? size : 0;
	pthread_mutex_unlock(&lock);
	return has_room;
}

void rotation_release(uint64_t size, bool is_stored)
{
	pthread_mutex_lock(&lock);
	drafts -= size;
	stock.size += is_stored ? size : 0;
	pthread_mutex_unlock(&lock);
}

bool rotation_take_spare(uint64_t size)
{
	bool has_room;

	pthread_mutex_lock(&lock);
	has_room = !limit || fits(size);
	stock.size += has_room ? size : 0;
	removed.counts[REMOVED_JITDUMPS] += !has_room;
	pthread_mutex_unlock(&lock);
	return has_room;
}
