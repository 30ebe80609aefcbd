// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/ld_search.h"

#include <dirent.h>
#include <fnmatch.h>
#include <search.h>

#include "base/invoker.h"
#include "inspect/arch.h"
#include "inspect/dependencies.h"
#include "trace/watch/planning.h"

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define DEFAULT_FOLDERS \
	"/lib/" ARCH_TRIPLET ":/usr/lib/" ARCH_TRIPLET ":/lib64:/usr/lib64:/lib:/usr/lib"
#define DEPENDENCY_DEPTH_MAX 32
#define DEPENDENCIES_MAX 4096

struct cache {
	char magic[20];
	uint32_t count, strings_size, unused[5];
	struct {
		uint32_t flags, name, path, os_version, capabilities[2];
	} entries[];
};

struct search {
	struct inspector *inspector;
	ld_search_fn *visit;
	void *context;
	struct buf cache_file;
	const struct cache *cache; /* NULL if there is none */
	struct buf library_path; /* folders, separated by colons */
	void *visited, *followed; /* trees of file ids */
	size_t followed_count;
};

static int compare_ids(const void *a, const void *b)
{
	return memcmp(a, b, 2 * sizeof(uint64_t));
}

static bool is_first_time(void **tree, const char *path)
{
	struct stat status;
	uint64_t *id;

	if (stat(path, &status))
		return false;
	id = xcopy((uint64_t[]){ status.st_dev, status.st_ino }, 2 * sizeof(*id));
	if (*(uint64_t **)tsearch(id, tree, compare_ids) == id)
		return true;
	free(id);
	return false;
}

static void offer(struct search *search, const char *path)
{
	__auto_close int fd = -1;

	if (!is_first_time(&search->visited, path))
		return;
	fd = fs_open(NULL, path);
	if (fd < 0)
		log_verbose("passing over %s: %s", path, planning_strerror(fd));
	search->visit(fd, path, search->context);
}

static void read_cache(struct search *search)
{
	struct buf *file = &search->cache_file;
	const struct cache *cache;
	size_t size;

	if (buf_read_file(file, AT_FDCWD, CACHE_PATH))
		return;
	/* Before glibc 2.32, a table in an older format comes first. */
	cache = memmem(buf_string(file), file->size, CACHE_MAGIC, strlen(CACHE_MAGIC));
	size = cache ? file->data + file->size - (const char *)cache : 0;
	if (size < sizeof(*cache) ||
	    cache->count > (size - sizeof(*cache)) / sizeof(cache->entries[0]))
		return;
	for (uint32_t i = 0; i < cache->count; i++)
		if (MAX(cache->entries[i].name, cache->entries[i].path) >= size)
			return;
	search->cache = cache;
}

static const char *cache_text(const struct search *search, uint32_t offset)
{
	return (const char *)search->cache + offset;
}

static void offer_folders(struct search *search, const char *folders, const char *pattern)
{
	__auto_free char *copy = xstring(folders);
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, ":"));) {
		DIR *folder = opendir(name);

		for (struct dirent *entry; folder && (entry = readdir(folder));) {
			__auto_free char *path = xformat("%s/%s", name, entry->d_name);

			if (!fnmatch(pattern, entry->d_name, 0))
				offer(search, path);
		}
		if (folder)
			closedir(folder);
	}
}

static bool follow(struct search *search, const char *path, const char *inherited, int depth);

static bool follow_in(struct search *search, const char *folders, const char *name,
		      const char *inherited, int depth)
{
	__auto_free char *copy = xstring(folders);
	char *rest = *copy ? copy : NULL;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		__auto_free char *path = xformat("%s/%s", folder, name);

		if (*folder && follow(search, path, inherited, depth))
			return true;
	}
	return false;
}

/* In the order of ld.so(8). */
static void follow_name(struct search *search, const char *name, const char *rpath,
			const char *runpath, int depth)
{
	if (strchr(name, '/')) {
		follow(search, name, rpath, depth);
		return;
	}
	if ((!*runpath && follow_in(search, rpath, name, rpath, depth)) ||
	    follow_in(search, buf_string(&search->library_path), name, rpath, depth) ||
	    follow_in(search, runpath, name, rpath, depth))
		return;
	for (uint32_t i = 0; search->cache && i < search->cache->count; i++)
		if (!strcmp(cache_text(search, search->cache->entries[i].name), name))
			follow(search, cache_text(search, search->cache->entries[i].path), rpath,
			       depth);
	follow_in(search, DEFAULT_FOLDERS, name, rpath, depth);
}

static void expand_origin(struct buf *out, const char *text, const char *path)
{
	while (*text) {
		size_t token = starts_with(text, "$ORIGIN")   ? strlen("$ORIGIN") :
			       starts_with(text, "${ORIGIN}") ? strlen("${ORIGIN}") :
								0;

		if (token)
			buf_printf(out, "%.*s.", (int)(basename(path) - path), path);
		else
			buf_putc(out, *text);
		text += token ?: 1;
	}
	buf_putc(out, ':');
}

static void follow_answer(struct search *search, struct buf *answer, const char *path,
			  const char *inherited, int depth)
{
	const char *start = buf_string(answer), *end = start + answer->size;
	struct buf rpath = {}, runpath = {};

	for (const char *entry = start; entry < end; entry += strlen(entry) + 1)
		if (*entry == TAG_RPATH || *entry == TAG_RUNPATH)
			expand_origin(*entry == TAG_RPATH ? &rpath : &runpath, entry + 1, path);
	buf_puts(&rpath, inherited);
	for (const char *entry = start; entry < end; entry += strlen(entry) + 1)
		if (*entry == TAG_NEEDED)
			follow_name(search, entry + 1, buf_string(&rpath), buf_string(&runpath),
				    depth + 1);
	buf_free(&rpath);
	buf_free(&runpath);
}

/* mpi4py opens MPI only when it is imported. That is installed with the launcher or with Python. */
static void offer_mpi_beside(struct search *search, const char *program)
{
	int length = (int)(basename(program) - program);
	__auto_free char *folders =
		xformat("%.*s../lib:%.*s../lib64", length, program, length, program);

	offer_folders(search, folders, "libmpi*.so*");
}

/* At depth 0 the file must be a program. Returns whether the loader would have taken it. */
static bool follow(struct search *search, const char *path, const char *inherited, int depth)
{
	__auto_free char *real = realpath(path, NULL);
	__auto_close int fd = real ? fs_open(NULL, real) : -1;
	struct inspect_request request = {
		inspect_dependencies, &(bool){ !depth }, 1, 1, { fd }, NULL, NULL
	};
	struct buf answer = {};
	bool usable = fd >= 0 && !inspector_ask(search->inspector, &request, &answer);

	if (usable && depth < DEPENDENCY_DEPTH_MAX && search->followed_count < DEPENDENCIES_MAX &&
	    is_first_time(&search->followed, real)) {
		search->followed_count++;
		offer(search, real);
		if (!depth)
			offer_mpi_beside(search, real);
		/* A program's $ORIGIN is where it really is, and a library's where it was found. */
		follow_answer(search, &answer, depth ? path : real, inherited, depth);
	}
	buf_free(&answer);
	return usable;
}

static void follow_preloads(struct search *search, const char *names)
{
	__auto_free char *copy = xstring(names);
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, ": "));)
		if (*name)
			follow_name(search, name, "", "", 1);
}

/* As in env or mpirun -x. */
static const char *setting(const char *word, const char *prefix)
{
	return starts_with(word, prefix) ? word + strlen(prefix) : "";
}

void ld_search(struct inspector *inspector, char *const *command, ld_search_fn *visit,
	       void *context)
{
	struct search search = { .inspector = inspector, .visit = visit, .context = context };

	read_cache(&search);
	for (char *const *word = command; word && *word; word++)
		buf_printf(&search.library_path, "%s:", setting(*word, "LD_LIBRARY_PATH="));
	buf_puts(&search.library_path, command ? invoker_variable("LD_LIBRARY_PATH") :
				       getenv("LD_LIBRARY_PATH") ?:
								   "");

	for (char *const *word = command; word && *word; word++) {
		follow_preloads(&search, setting(*word, "LD_PRELOAD="));
		follow(&search, *word, "", 0);
		if (!strchr(*word, '/'))
			follow_in(&search, invoker_variable("PATH"), *word, "", 0);
	}
	if (command)
		follow_preloads(&search, invoker_variable("LD_PRELOAD"));
	offer_folders(&search, buf_string(&search.library_path), "*.so*");
	for (uint32_t i = 0; search.cache && i < search.cache->count; i++)
		offer(&search, cache_text(&search, search.cache->entries[i].path));

	tdestroy(search.visited, free);
	tdestroy(search.followed, free);
	buf_free(&search.cache_file);
	buf_free(&search.library_path);
}
