// SPDX-License-Identifier: BSD-2-Clause
/* Remembers what recent code objects hold, since every rank of a job loads the same ones. */
#include <utlist.h>

#include "runtime/hsa/hsa.h"

#define CATALOGUE_SIZE_MAX (32 * MIB)
#define CATALOGUE_ENTRIES_MAX 1024

struct entry {
	char name[SPOOL_NAME_SIZE];
	struct code_object object;
	int err; /* why the object is empty */
	struct entry *prev, *next;
};

/* The most recently used comes first. */
static struct entry *entries;
static size_t entry_count, total_size;

static void make_room(void)
{
	while (entries &&
	       (total_size > CATALOGUE_SIZE_MAX || entry_count >= CATALOGUE_ENTRIES_MAX)) {
		struct entry *oldest = entries->prev;

		DL_DELETE(entries, oldest);
		entry_count--;
		total_size -= oldest->object.storage.size;
		code_object_free(&oldest->object);
		free(oldest);
	}
}

static void admit(pid_t pid, const char *uri, int err, const struct code_object *object)
{
	if (inspector_failed(err))
		loss_admit("object", pid, "the inspector %s on %s; its kernels are not listed",
			   inspector_fate(err), uri);
	else if (err)
		loss_admit("object", pid, "cannot list the kernels of %s: %s", uri,
			   err == -ENOEXEC ? "it is damaged" : strerror(-err));
	else if (object->summary->is_damaged)
		loss_admit("object", pid,
			   "%s is damaged; some of its kernels or their figures are left out", uri);
}

static struct entry *read_object(struct inspector *inspector, int fd, const char *name)
{
	struct entry *entry = xzalloc(sizeof(*entry));

	entry->err = code_object_read(inspector, fd, &entry->object);
	if (!entry->err && entry->object.summary->header.format != CODE_LINKED) {
		code_object_free(&entry->object);
		entry->err = -ENOEXEC;
	}
	/* An inspector may also die of a shortage, so these two are tried again. */
	if (!is_shortage(entry->err) && entry->err != -ECHILD)
		copy_string(entry->name, name);
	entry_count++;
	total_size += entry->object.storage.size;
	return entry;
}

const struct code_object *hsa_describe_object(const struct hit *hit, int fd, const char *name,
					      const char *uri)
{
	struct entry *entry;

	DL_FOREACH(entries, entry)
		if (!strcmp(entry->name, name))
			break;
	if (entry) {
		DL_DELETE(entries, entry);
	} else {
		make_room();
		entry = read_object(hit_inspector(hit), fd, name);
	}
	DL_PREPEND(entries, entry);
	admit((pid_t)hit->record->pid, uri ?: "a code object", entry->err, &entry->object);
	return entry->err ? NULL : &entry->object;
}
