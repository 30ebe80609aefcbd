// SPDX-License-Identifier: BSD-2-Clause
#include "input/parts.h"

#include <dirent.h>
#include <sys/stat.h>

#include "input/names.h"

/* The collector keeps fewer parts. Those beyond are opened when their turn comes. */
#define MAX_PINNED 256
#define MAX_ATTEMPTS 1000

struct listing {
	struct dirent **entries;
	int count; /* or a negative errno */
};

static int is_part(const struct dirent *entry)
{
	return name_kind(entry->d_name) == NAME_PART;
}

static struct listing list_folder(const char *folder)
{
	struct listing listing = {};

	listing.count = scandir(folder, &listing.entries, is_part, versionsort);
	if (listing.count < 0)
		listing.count = -errno;
	return listing;
}

static void free_listing(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

static bool are_equal(const struct listing *a, const struct listing *b)
{
	for (int i = 0; i < a->count && a->count == b->count; i++)
		if (a->entries[i]->d_ino != b->entries[i]->d_ino ||
		    strcmp(a->entries[i]->d_name, b->entries[i]->d_name) != 0)
			return false;
	return a->count == b->count;
}

static void clear(struct parts *parts)
{
	unpacker_close(parts->unpacker);
	parts->unpacker = NULL;
	vec_for_each(part, &parts->all)
		input_file_free(&part->file);
	parts->all.count = parts->next = 0;
}

/* Returns NULL for a compressed copy of the part before. */
static struct part *add_part(struct parts *parts, const char *path)
{
	struct part *part;

	if (parts->all.count && starts_with(path, parts->all.items[parts->all.count - 1].file.path))
		return NULL;
	part = vec_add(&parts->all);
	part->file = input_file_at(path);
	return part;
}

/* Returns whether the folder has stayed as it was meanwhile. */
static bool pin_parts(struct parts *parts, const char *folder)
{
	__cleanup(free_listing) struct listing before = list_folder(folder), after = {};

	if (before.count <= 0)
		add_part(parts, folder)->err = before.count ?: -ENOENT;
	for (int i = 0; i < before.count; i++) {
		__auto_free char *path = xformat("%s/%s", folder, before.entries[i]->d_name);
		struct part *part = add_part(parts, path);
		struct stat status;

		if (part && i < MAX_PINNED)
			part->err = input_file_pin(&part->file);
		else if (part && !stat(path, &status))
			part->file.size = status.st_size;
	}
	after = list_folder(folder);
	return are_equal(&before, &after);
}

static void list_members(struct parts *parts, const struct recording *recording)
{
	for (size_t i = 0; i < recording->member_count; i++) {
		const struct archive_member *member = &recording->members[i];
		__auto_free char *path =
			xformat("%s:%s%s", input_file_name(&recording->source->file),
				member->folder, member->name);
		struct part *part = name_kind(member->name) == name_kind(recording->members->name) ?
					    add_part(parts, path) :
					    NULL;

		if (part)
			part->member = member;
	}
}

void parts_list(struct parts *parts, const struct recording *recording)
{
	clear(parts);
	parts->recording = recording;
	if (recording->members)
		list_members(parts, recording);
	else if (recording->source)
		add_part(parts, input_file_name(&recording->source->file));
	else
		for (int i = 1; !pin_parts(parts, recording->folder) && i < MAX_ATTEMPTS; i++)
			clear(parts);
}

const struct part *parts_next(struct parts *parts)
{
	struct source *source = parts->recording ? parts->recording->source : NULL;
	struct part *part;

	unpacker_close(parts->unpacker);
	parts->unpacker = NULL;
	if (parts->next == parts->all.count)
		return NULL;
	part = &parts->all.items[parts->next++];
	if (source && part->member)
		parts->unpacker = unpacker_open_member(
			archive_seek(&parts->cursors, &source->index, part->member));
	else if (!part->err)
		parts->unpacker = unpacker_open(source ? &source->file : &part->file);
	return part;
}

void parts_free(struct parts *parts)
{
	clear(parts);
	free(parts->all.items);
	archive_cursors_close(&parts->cursors);
}
