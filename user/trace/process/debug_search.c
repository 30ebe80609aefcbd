// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/debug_search.h"

#include <elf.h>

#include "event/loss.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

static char *const *symbol_folders;
static size_t symbol_folder_count;

struct place {
	char *path;
	bool is_targets; /* and so to be opened as the target would */
};

typedef VEC(struct place) places;

void debug_search_set_folders(char *const *folders, size_t count)
{
	symbol_folders = folders;
	symbol_folder_count = count;
}

static void add(places *list, bool is_targets, char *path)
{
	*vec_add(list) = (struct place){ path, is_targets };
}

static void list_by_build_id(places *list, const char *id)
{
	if (strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return;
	for (size_t i = 0; i < symbol_folder_count; i++)
		add(list, false,
		    xformat("%s/.build-id/%.2s/%s.debug", symbol_folders[i], id, id + 2));
	add(list, true, xformat(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
}

static void list_by_link(places *list, const char *link, const char *module_path)
{
	const char *own_name = basename(module_path);
	__auto_free char *folder = xformat("%.*s", (int)(own_name - module_path), module_path);
	__auto_free char *name = *link ? xstring(link) : xformat("%s.debug", own_name);

	/* Our own rights apply in these, so no part of a target's path may lead out of them. */
	for (size_t i = 0; i < symbol_folder_count; i++) {
		add(list, false, xformat("%s/%s", symbol_folders[i], basename(name)));
		add(list, false, xformat("%s/%s", symbol_folders[i], own_name));
		if (!strstr(folder, "/../"))
			add(list, false,
			    xformat("%s/%s%s", symbol_folders[i], folder, basename(name)));
	}
	add(list, true, xformat("%s%s", *name == '/' ? "" : folder, name));
	add(list, true, xformat("%s.debug/%s", folder, name));
	add(list, true, xformat(SYSTEM_FOLDER "%s%s", folder, name));
}

static int open_if_elf(const struct fs_context *fs, const char *path)
{
	int fd = fs_open(fs, path);
	ACT_AS(user, fs ? &fs->rights : NULL);
	char magic[SELFMAG] = "";
	int err = fd < 0 ? fd : pread(fd, magic, SELFMAG, 0) < 0 ? -errno : 0;

	if (!err && !memcmp(magic, ELFMAG, SELFMAG))
		return fd;
	close_descriptor(&fd);
	return err ?: -ENOEXEC;
}

/* Whether the place has nothing for this user, as opposed to our not being able to tell. */
static bool is_absence(int err)
{
	return err == -ENOENT || err == -ENOTDIR || err == -EACCES || err == -ENOEXEC ||
	       err == -ELOOP || err == -ENAMETOOLONG || err == -EXDEV;
}

int debug_search_open(struct file_request *request, const struct fs_context *fs,
		      const char *module_path)
{
	places list = {};
	int fd = -ENOENT;

	if (request->kind == WANT_BY_BUILD_ID)
		list_by_build_id(&list, request->name);
	else
		list_by_link(&list, request->name, module_path);
	for (; request->place < list.count; request->place++) {
		const struct place *place = &list.items[request->place];

		fd = open_if_elf(place->is_targets ? fs : NULL, place->path);
		request->is_from_symbol_path = !place->is_targets;
		if (fd >= 0 || is_shortage(fd))
			break;
		if (!is_absence(fd))
			loss_admit("stack", 0, "cannot read the debug file %s: %s", place->path,
				   strerror(-fd));
	}
	if (fd >= 0)
		log_verbose("trying %s as the debug file of %s", list.items[request->place].path,
			    module_path);
	vec_for_each(place, &list)
		free(place->path);
	free(list.items);
	return fd;
}
