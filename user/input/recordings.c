// SPDX-License-Identifier: BSD-2-Clause
#include "input/recordings.h"

#include <dirent.h>
#include <sys/stat.h>

#include "input/names.h"

/* Of one path that was named. */
struct search {
	struct recordings *recordings;
	const char *root;
	bool has_recording;
	VEC(char *) loose_files; /* read only if no folder holds a recording */
};

const char *remedy_for(int err)
{
	return err == -EACCES ? "run as its owner, or record with --group" :
				"name a folder that accelsnoop record wrote";
}

static int cannot_read(const char *path, int err)
{
	log_error("cannot read %s: %s (%s)", path, strerror(-err), remedy_for(err));
	return err;
}

static char *folder_of(const char *path)
{
	int size = (int)(basename(path) - path);

	return size ? xformat("%.*s", MAX(size - 1, 1), path) : xstring(".");
}

static char *real_path(const char *path)
{
	return realpath(strcmp(path, "-") != 0 ? path : "/dev/stdin", NULL) ?: xstring(path);
}

static bool is_known(const struct recordings *recordings, const char *real)
{
	return table_find(&recordings->paths, &(struct key){ .texts = { real } });
}

bool recordings_include(const struct recordings *recordings, const char *path)
{
	__auto_free char *real = real_path(path), *folder = folder_of(real);

	return is_known(recordings, real) ||
	       (name_kind(basename(real)) == NAME_PART && is_known(recordings, folder));
}

static bool is_new(struct recordings *recordings, const char *path)
{
	__auto_free char *real = real_path(path);

	if (recordings_include(recordings, path)) {
		log_warning("%s is named twice, and read once", path);
		return false;
	}
	table_count(&recordings->paths, &(struct key){ .texts = { real } }, 1);
	return true;
}

static void warn_of_loose_files(const char *root, size_t count, const char *first)
{
	if (count)
		log_warning("%s also holds %s%s, which is not read (name it, if it is a recording)",
			    root, first, count > 1 ? " and others like it" : "");
}

static void add_members(struct recordings *recordings, struct source *source, enum name_kind kind)
{
	struct recording *last = NULL;

	vec_for_each(member, &source->index.members) {
		if (name_kind(member->name) != kind)
			continue;
		if (!last || strcmp(last->members->folder, member->folder) != 0 ||
		    (kind == NAME_LINES && strcmp(last->members->name, member->name) != 0)) {
			last = vec_add(&recordings->all);
			*last = (struct recording){ .source = source, .members = member };
		}
		last->member_count = member - last->members + 1;
		recordings->bytes += member->size;
	}
}

static int add_archive(struct recordings *recordings, struct source *source)
{
	const char *name = input_file_name(&source->file), *inner = NULL;
	size_t before = recordings->all.count, inner_count = 0;
	int err = input_file_drain(&source->file);

	if (err)
		log_error("cannot keep a copy of %s: %s (set TMPDIR)", name, strerror(-err));
	if (err || (err = archive_index_build(&source->index, &source->file)))
		return err;
	add_members(recordings, source, NAME_PART);
	if (recordings->all.count == before)
		add_members(recordings, source, NAME_LINES);
	vec_for_each(member, &source->index.members)
		if (name_kind(member->name) == NAME_ARCHIVE && !inner_count++)
			inner = member->name;
	if (recordings->all.count > before) {
		warn_of_loose_files(name, inner_count, inner);
		return 0;
	}
	if (source->index.damage)
		log_error("cannot read %s: %s (copy it again)", name, source->index.damage);
	else if (inner)
		log_error("%s holds further archives, such as %s (unpack it, and name the folder)",
			  name, inner);
	else
		log_error("%s holds no events.jsonl (pack a folder that accelsnoop record wrote)",
			  name);
	return -ENOENT;
}

static int add_file(struct recordings *recordings, const char *path)
{
	struct source *source = xzalloc(sizeof(*source));
	struct unpacked_member member;
	struct unpacker *unpacker;
	bool is_archive;
	int err;

	*vec_add(&recordings->sources) = source;
	source->file = input_file_at(path);
	err = input_file_pin(&source->file);
	if (err)
		return cannot_read(path, err);
	unpacker = unpacker_open(&source->file);
	unpacker_next(unpacker, &member);
	is_archive = unpacker_is_archive(unpacker);
	recordings->has_compressed |= !is_archive && unpacker_is_compressed(unpacker);
	unpacker_close(unpacker);

	/* There may be more files than descriptors. */
	if (!source->file.keeps_copy && strcmp(path, "-") != 0) {
		close(source->file.fd);
		source->file.fd = -1;
	}
	if (is_archive)
		return add_archive(recordings, source);
	recordings->has_pipe |= source->file.pipe >= 0;
	recordings->bytes += source->file.size;
	source->file.keeps_copy = recordings->keeps_pipes;
	*vec_add(&recordings->all) =
		(struct recording){ .folder = folder_of(path), .source = source };
	return 0;
}

static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

static int search_folder(struct search *search, const char *path, int depth);

static int search_entry(struct search *search, const char *path, int depth)
{
	enum name_kind kind = name_kind(basename(path));
	struct stat status;

	/* A link is followed to a recording, but not into a search that might never end. */
	if (lstat(path, &status))
		return 0;
	if (S_ISDIR(status.st_mode))
		return search_folder(search, path, depth + 1);
	if (S_ISLNK(status.st_mode) && !stat(path, &status) && S_ISDIR(status.st_mode))
		return search_folder(search, path, -1);
	if (kind != NAME_OTHER)
		*vec_add(&search->loose_files) = xstring(path);
	return 0;
}

/* Returns whether the folder is a recording. */
static bool count_parts(struct recordings *recordings, const char *folder, struct dirent **entries,
			int count)
{
	bool has_part = false;

	for (int i = 0; i < count; i++) {
		if (name_kind(entries[i]->d_name) == NAME_PART) {
			__auto_free char *path = xformat("%s/%s", folder, entries[i]->d_name);
			struct stat status;

			has_part = true;
			recordings->bytes += stat(path, &status) ? 0 : status.st_size;
			recordings->has_compressed |= strcmp(strrchr(path, '.'), ".jsonl") != 0;
		}
	}
	return has_part;
}

/* With a negative @depth, it looks no further than the folder itself. */
static int search_folder(struct search *search, const char *path, int depth)
{
	struct recordings *recordings = search->recordings;
	struct dirent **entries = NULL;
	int count, err = 0;
	bool is_recording;

	if (depth > MAX_FOLDER_DEPTH || (depth && ++recordings->folders_searched > MAX_FOLDERS)) {
		log_error("%s has more than 100,000 folders, or they lie more than 8 deep "
			  "(name the recordings in it)",
			  search->root);
		return -E2BIG;
	}
	count = scandir(path, &entries, is_visible, versionsort);
	if (count < 0 && !depth)
		return cannot_read(path, -errno);
	/* One that cannot be listed may well be a recording, and is then missed aloud. */
	is_recording = count < 0 ? errno != ENOENT : count_parts(recordings, path, entries, count);
	search->has_recording |= is_recording;
	if (is_recording && is_new(recordings, path))
		*vec_add(&recordings->all) =
			(struct recording){ .folder = xstring(path), .was_found = depth != 0 };
	for (int i = 0; i < count; i++) {
		__auto_free char *below =
			xformat("%s%s%s", path, *basename(path) ? "/" : "", entries[i]->d_name);

		if (!is_recording && depth >= 0)
			err = err ?: search_entry(search, below, depth);
		free(entries[i]);
	}
	free(entries);
	return err;
}

static int add_folder(struct recordings *recordings, const char *path)
{
	struct search search = { .recordings = recordings, .root = path };
	int err = search_folder(&search, path, 0);

	if (!err && search.has_recording) {
		warn_of_loose_files(path, search.loose_files.count,
				    search.loose_files.items ? *search.loose_files.items : NULL);
	} else if (!err && !search.loose_files.count) {
		log_error("%s holds no events.jsonl (name a folder that accelsnoop record wrote)",
			  path);
		err = -ENOENT;
	}
	vec_for_each(file, &search.loose_files) {
		if (!err && !search.has_recording && is_new(recordings, *file))
			err = add_file(recordings, *file);
		free(*file);
	}
	free(search.loose_files.items);
	return err;
}

static bool is_folder(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);
}

int recordings_find(struct recordings *recordings, char *const *paths, size_t count)
{
	int err = 0;

	recordings->paths.quota = &recordings->quota;
	/* Folders come first, so that a part that is also named by itself is recognised. */
	for (size_t i = 0; i < count && !err; i++)
		if (is_folder(paths[i]))
			err = add_folder(recordings, paths[i]);
	for (size_t i = 0; i < count && !err; i++)
		if (!is_folder(paths[i]) && is_new(recordings, paths[i]))
			err = add_file(recordings, paths[i]);
	return err;
}

void recordings_free(struct recordings *recordings)
{
	vec_for_each(recording, &recordings->all)
		free(recording->folder);
	vec_for_each(source, &recordings->sources) {
		input_file_free(&(*source)->file);
		archive_index_free(&(*source)->index);
		free(*source);
	}
	free(recordings->all.items);
	free(recordings->sources.items);
	table_clear(&recordings->paths);
}
