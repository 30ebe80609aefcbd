// SPDX-License-Identifier: BSD-2-Clause
/* Remembers what recent code objects hold, since every rank of a job loads the same ones. */
#include <utlist.h>

#include "runtime/hsa/hsa.h"

#define CATALOGUE_SIZE_MAX (32 * MIB)
#define CATALOGUE_ENTRIES_MAX 1024

struct entry {
	char name[SPOOL_NAME_SIZE];
	struct code_object object; /* empty if it could not be read */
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

static struct entry *read_object(struct inspector *inspector, struct spool *bytes, const char *uri)
{
	struct entry *entry = xzalloc(sizeof(*entry));
	int err = code_object_read(inspector, bytes->fd, &entry->object);

	if (!err && entry->object.summary->header.format != CODE_LINKED) {
		code_object_free(&entry->object);
		err = -ENOEXEC;
	}
	if (inspector_failed(err))
		log_warning("the inspector %s on %s; its kernels are not listed",
			    inspector_fate(err), uri);
	else if (err)
		log_warning("cannot list the kernels of %s: %s", uri,
			    err == -ENOEXEC ? "it is damaged" : strerror(-err));
	else if (entry->object.summary->is_damaged)
		log_warning("%s is damaged; some of its kernels or their figures are left out",
			    uri);
	copy_string(entry->name, spool_name(bytes));
	entry_count++;
	total_size += entry->object.storage.size;
	return entry;
}

const struct code_object *hsa_describe_object(struct inspector *inspector, struct spool *bytes,
					      const char *uri)
{
	struct entry *entry;

	DL_FOREACH(entries, entry)
		if (!strcmp(entry->name, spool_name(bytes)))
			break;
	if (entry) {
		DL_DELETE(entries, entry);
	} else {
		make_room();
		entry = read_object(inspector, bytes, uri ?: "a code object");
	}
	DL_PREPEND(entries, entry);
	return entry->object.summary ? &entry->object : NULL;
}
