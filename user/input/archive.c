// SPDX-License-Identifier: BSD-2-Clause
#include "input/archive.h"

#define MAX_NAME_BYTES (256 * MIB)

/* Both strings lie in one allocation. */
static struct archive_member split_path(const char *path)
{
	const char *name;
	char *folder;

	while (starts_with(path, "./"))
		path += strlen("./");
	name = basename(path);
	folder = xformat("%.*s%c%s", (int)(name - path), path, '\0', name);
	return (struct archive_member){ .folder = folder, .name = folder + (name - path) + 1 };
}

static int by_path(const void *left, const void *right)
{
	const struct archive_member *a = left, *b = right;

	return strverscmp(a->folder, b->folder) ?: strverscmp(a->name, b->name);
}

/* As with tar itself, a member replaces an earlier one of its name. */
static int by_path_then_latest(const void *left, const void *right)
{
	const struct archive_member *a = left, *b = right;

	return by_path(a, b) ?: (a->place < b->place) - (a->place > b->place);
}

int archive_index_build(struct archive_index *index, struct input_file *file)
{
	struct unpacker *unpacker = unpacker_open(file);
	struct unpacked_member found;
	size_t place = 0, name_bytes = 0;
	int result;

	*index = (struct archive_index){ .file = file };
	while ((result = unpacker_next(unpacker, &found)) > 0 && ++place <= ARCHIVE_MAX_MEMBERS &&
	       (name_bytes += strlen(found.name ?: "")) <= MAX_NAME_BYTES) {
		struct archive_member *member = found.name ? vec_add(&index->members) : NULL;

		if (member) {
			*member = split_path(found.name);
			member->size = found.size;
			member->place = place;
		}
	}
	if (result == -EBADMSG)
		index->damage = xstring(unpacker_error(unpacker));
	else if (result)
		log_error("cannot read %s: %s", input_file_name(file),
			  result < 0 ? unpacker_error(unpacker) :
				       "it has more than 1,000,000 members, or 256 MiB of names "
				       "(unpack it yourself)");
	unpacker_close(unpacker);
	if (index->members.items)
		qsort(index->members.items, index->members.count, sizeof(struct archive_member),
		      by_path_then_latest);
	return result > 0 ? -E2BIG : index->damage ? 0 : result;
}

const struct archive_member *archive_index_find(const struct archive_index *index, const char *path)
{
	struct archive_member wanted = split_path(path);
	const struct archive_member *member = bsearch(
		&wanted, index->members.items, index->members.count, sizeof(wanted), by_path);

	while (member && member > index->members.items && !by_path(member - 1, member))
		member--;
	free(wanted.folder);
	return member;
}

void archive_index_free(struct archive_index *index)
{
	vec_for_each(member, &index->members)
		free(member->folder);
	free(index->members.items);
	free(index->damage);
}

/* The nearest cursor before @place. If there is none, the one that is least far starts again. */
static struct archive_cursor *choose_cursor(struct archive_cursors *cursors, size_t place)
{
	struct archive_cursor *nearest = NULL, *least = cursors->items;

	for (struct archive_cursor *at = cursors->items; at < cursors->items + ARCHIVE_CURSORS;
	     at++) {
		if (at->unpacker && at->place < place && (!nearest || at->place > nearest->place))
			nearest = at;
		if (at->place < least->place)
			least = at;
	}
	if (nearest)
		return nearest;
	unpacker_close(least->unpacker);
	*least = (struct archive_cursor){ unpacker_open(cursors->index->file), 0 };
	return least;
}

struct unpacker *archive_seek(struct archive_cursors *cursors, const struct archive_index *index,
			      const struct archive_member *member)
{
	struct archive_cursor *cursor;
	struct unpacked_member passed;

	if (cursors->index != index)
		archive_cursors_close(cursors);
	cursors->index = index;
	cursor = choose_cursor(cursors, member->place);
	for (; cursor->place < member->place; cursor->place++)
		unpacker_next(cursor->unpacker, &passed);
	return cursor->unpacker;
}

void archive_cursors_close(struct archive_cursors *cursors)
{
	for (size_t i = 0; i < ARCHIVE_CURSORS; i++)
		unpacker_close(cursors->items[i].unpacker);
	*cursors = (struct archive_cursors){};
}
