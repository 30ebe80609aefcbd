// SPDX-License-Identifier: BSD-2-Clause
#include "recording/thinning.h"

#include "base/table.h"
#include "event/json.h"
#include "event/loss.h"
#include "event/meaning.h"
#include "event/parse.h"
#include "recording/folder.h"
#include "recording/pins.h"

#define DRAFT DRAFT_PREFIX "part"
/* Of one process in one part. Later ones rank lower, so that they push out nobody's first. */
#define FIRST_FAILURES 16

static const char *const kinds[REMOVED_KINDS][2] = {
	{ "routine", "successful calls and the like" },
	{ "other", "old events other than failures" },
	{ "failures", "failures, and the starts and ends of runs" },
	{ "jitdumps", "jitdumps, which export makes again" },
	{ "objects", "code objects" },
};

struct sieve {
	int level;
	FILE *kept; /* NULL where nothing is */
	struct removed removed;
	struct table failures; /* by process */
	struct quota quota;
	struct timespec times[2];
};

static int level_of(struct sieve *sieve, const struct event *event)
{
	const struct key key = { .numbers = { event->pid } };
	const char *object = event_text(event, "object");
	struct row *row;

	if (event_is_bad_exit(event) || (object && pins_hold(object)))
		return KEEP_LONGEST;
	if (!event->pid || event_retention(event) != KEEP_LONGEST ||
	    value_bool(&event->fields, "fatal"))
		return event_retention(event);
	row = cache_get(&sieve->failures, &key, sizeof(*row));
	return ++row->count > FIRST_FAILURES ? KEEP_LONGER : KEEP_LONGEST;
}

/* Notices of earlier removals are added up in the next one. Returns whether it is one. */
static bool take_over_notice(struct sieve *sieve, const struct event *event)
{
	const char *name = event_text(event, "removed") ?: "";
	int kind = REMOVED_OTHER;

	if (!event_is(event, "lost") || strcmp(event_text(event, "where") ?: "", "rotation") != 0)
		return false;
	for (int i = 0; i < REMOVED_KINDS; i++)
		if (!strcmp(name, kinds[i][0]))
			kind = i;
	sieve->removed.counts[kind] += event_amount(event, "count");
	return true;
}

static bool keeps(struct sieve *sieve, const struct event *event)
{
	uint64_t *counts = sieve->removed.counts;

	if (!event)
		counts[REMOVED_OTHER]++;
	else if (take_over_notice(sieve, event))
		return false;
	else if (level_of(sieve, event) >= sieve->level)
		return true;
	else if (event_is(event, "lost"))
		counts[REMOVED_OTHER] += event_amount(event, "count");
	else
		counts[event_retention(event)] += event_weight(event);
	return false;
}

static void sift(struct sieve *sieve, const char *path)
{
	int fd = folder_read(path);
	FILE *part = fdopen(fd, "r");
	__auto_free char *line = NULL;
	struct stat status;
	size_t room;

	for (ssize_t size; part && (size = getline(&line, &room, part)) > 0;) {
		const char *problem;
		struct event *event = event_parse(line, size, &problem);

		if (keeps(sieve, event))
			fwrite(line, 1, size, sieve->kept);
		event_free(event);
	}
	if (part ? ferror(part) : fd != -ENOENT)
		loss_admit(
			"rotation", 0,
			"%s is removed for --max-size, but could not be read to keep its failures",
			path);
	table_clear(&sieve->failures);
	if (part && !fstat(fileno(part), &status))
		sieve->times[0] = sieve->times[1] = status.st_mtim;
	if (part)
		fclose(part);
}

/* Returns the size of what is kept, or -1. The new part is as old as the one that it replaces. */
static long finish_draft(struct sieve *sieve, const char *path)
{
	long size = fflush(sieve->kept) || ferror(sieve->kept) ? -1 : ftell(sieve->kept);

	futimens(fileno(sieve->kept), sieve->times);
	if (fclose(sieve->kept) || (size > 0 && folder_rename(DRAFT, path)))
		size = -1;
	folder_remove(DRAFT);
	return size;
}

uint64_t thin_parts(char *const *paths, size_t count, int level, struct removed *removed)
{
	struct sieve sieve = { .level = level, .failures.quota = &sieve.quota };
	long size = 0;

	if (level < KEEP_NOTHING && !(sieve.kept = fdopen(folder_file(DRAFT, O_EXCL), "w")))
		sieve.level = KEEP_NOTHING;
	for (size_t i = 0; i < count; i++)
		sift(&sieve, paths[i]);
	if (sieve.kept)
		size = finish_draft(&sieve, paths[count - 1]);
	/* A full disk gets its room back in any case. */
	if (size < 0)
		return thin_parts(paths, count, KEEP_NOTHING, removed);
	for (size_t i = 0; i < count - (size > 0); i++)
		folder_remove(paths[i]);
	for (int kind = 0; kind < REMOVED_KINDS; kind++)
		removed->counts[kind] += sieve.removed.counts[kind];
	return size;
}

void removed_tell(struct removed *removed, struct buf *lines, const struct event *latest)
{
	for (int kind = 0; kind < REMOVED_KINDS; kind++) {
		struct event *loss;

		if (!removed->counts[kind])
			continue;
		loss = event_new_loss("rotation", removed->counts[kind]);
		loss->host = latest->host;
		loss->mono_ns = latest->mono_ns;
		loss->real_ns = latest->real_ns;
		value_add_string(&loss->fields, "removed", kinds[kind][0]);
		value_add_format(&loss->fields, "message", "--max-size removed %s", kinds[kind][1]);
		json_put_event(lines, loss);
		event_free(loss);
		removed->counts[kind] = 0;
	}
}
