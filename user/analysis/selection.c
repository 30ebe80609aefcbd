// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/selection.h"

#include "base/table.h"
#include "event/json.h"
#include "event/meaning.h"

#define NAMES_SHOWN 10
/* The collector notices a loss within this time. */
#define LOSS_DELAY (10 * NS_PER_S)

/* Empty while `to` is 0. */
struct span {
	uint64_t from, to;
};

/* A process, or under PID 0 a run of the collector. */
struct life {
	struct span span; /* of its events */
	size_t run;
	struct span *job; /* of its namesakes that match; NULL outside any job */
	bool has_started, has_ended, is_of_job, is_of_user, is_of_other_user, is_chosen;
};

struct run {
	size_t recording;
	uint64_t last;
	struct span chosen;
};

/* Keyed by a PID and a host, or by a job's names. */
struct entry {
	UT_hash_handle hh;
	VEC(struct life) lives;
	struct span matching;
	char key[];
};

struct selection {
	struct selection_terms terms;
	struct entry *processes, *jobs;
	VEC(struct run) runs;
	struct buf key;
	struct event moved;

	struct span all;
	struct table job_names, user_names;
	struct quota quota;
};

static void widen(struct span *span, uint64_t from, uint64_t to)
{
	*span = (struct span){ span->to ? MIN(span->from, from) : from, MAX(span->to, to) };
}

static bool overlap(struct span a, struct span b)
{
	return a.to && b.to && a.from <= b.to && b.from <= a.to;
}

/* Never 0, so that a span of events without times is not empty. */
static uint64_t time_of(const struct event *event)
{
	return event_time(event) ?: 1;
}

static struct entry *find(struct entry **table, const struct buf *key, bool add)
{
	struct entry *entry;

	HASH_FIND(hh, *table, key->data, key->size, entry);
	if (entry || !add)
		return entry;
	entry = xzalloc(sizeof(*entry) + key->size);
	memcpy(entry->key, key->data, key->size);
	HASH_ADD_KEYPTR(hh, *table, entry->key, key->size, entry);
	return entry;
}

static struct entry *find_process(struct selection *selection, const char *host, int pid, bool add)
{
	selection->key.size = 0;
	buf_put(&selection->key, &pid, sizeof(pid));
	buf_puts(&selection->key, host);
	return find(&selection->processes, &selection->key, add);
}

static struct life *last_life(const struct entry *entry)
{
	return entry->lives.count ? &entry->lives.items[entry->lives.count - 1] : NULL;
}

struct selection *selection_new(const struct selection_terms *terms)
{
	struct selection *selection = xzalloc(sizeof(*selection));

	selection->terms = *terms;
	selection->terms.until = terms->until ?: UINT64_MAX;
	selection->job_names.quota = selection->user_names.quota = &selection->quota;
	return selection;
}

/* The number of a batch job also stands for its array tasks, its steps and its components. */
static bool names_job(const char *wanted, const char *name)
{
	return wanted && name && starts_with(name, wanted) && strchr("_.+", name[strlen(wanted)]);
}

static bool matches(const struct selection *selection, const struct life *life)
{
	return (!selection->terms.job || life->is_of_job) &&
	       (!selection->terms.user || life->is_of_user) &&
	       overlap(life->span, (struct span){ selection->terms.since, selection->terms.until });
}

/* Its user may be unknown, when rotation has taken its start. */
static bool may_join_its_job(const struct selection *selection, const struct life *life)
{
	return life->job && !life->is_of_other_user && (!selection->terms.job || life->is_of_job);
}

static size_t survey_run(struct selection *selection, const struct event *event, size_t recording)
{
	struct entry *collector = find_process(selection, event->host, 0, true);
	struct life *life = last_life(collector);
	struct run *run = life ? &selection->runs.items[life->run] : NULL;

	if (!run || run->recording != recording || event_is(event, "start")) {
		life = vec_add(&collector->lives);
		life->run = selection->runs.count;
		run = vec_add(&selection->runs);
		run->recording = recording;
	}
	if (!event->pid || !life->span.to)
		widen(&life->span, time_of(event), time_of(event));
	run->last = MAX(run->last, time_of(event));
	return life->run;
}

static void identify(struct selection *selection, struct life *life, const struct event *event)
{
	const struct selection_terms *terms = &selection->terms;
	const char *user = event_is(event, "process.start") ? event_text(event, "user") : NULL;
	const char *job = event->scheduler_job ?: event->job;

	life->is_of_job |=
		names_job(terms->job, event->job) || names_job(terms->job, event->scheduler_job);
	if (user) {
		life->is_of_user = terms->user && !strcmp(user, terms->user);
		life->is_of_other_user = terms->user && !life->is_of_user;
		table_count(&selection->user_names, &(struct key){ .texts = { user } }, 1);
	}
	if (life->job || (!job && event->rank == RANK_UNKNOWN))
		return;
	if (job)
		table_count(&selection->job_names, &(struct key){ .texts = { job } }, 1);
	selection->key.size = 0;
	buf_printf(&selection->key, "%s/%s", job ?: "", event->job ?: event->comm ?: "");
	life->job = &find(&selection->jobs, &selection->key, true)->matching;
}

void selection_survey(struct selection *selection, const struct event *event, size_t recording)
{
	bool is_late = event->about->may_follow_exit || event_is_storm_count(event);
	size_t run = survey_run(selection, event, recording);
	bool is_start = event_is(event, "process.start");
	uint64_t time = time_of(event);
	struct entry *process;
	struct life *life;

	widen(&selection->all, time, time);
	if (!event->pid)
		return;
	process = find_process(selection, event->host, event->pid, true);
	life = last_life(process);
	if (!life || life->run != run || (is_start && life->has_started) ||
	    (life->has_ended && !is_late && time > life->span.to)) {
		life = vec_add(&process->lives);
		*life = (struct life){ .run = run, .has_ended = is_late };
	}
	widen(&life->span, time, time);
	life->has_started |= is_start;
	identify(selection, life, event);
	if (!event_is(event, "process.exit"))
		return;
	life->has_ended = true;
	/* Most processes of a long recording can be forgotten at once. */
	if (matches(selection, life) || may_join_its_job(selection, life) || --process->lives.count)
		return;
	HASH_DEL(selection->processes, process);
	free(process->lives.items);
	free(process);
}

static bool is_collector(const struct entry *entry)
{
	return !memcmp(entry->key, &(int){ 0 }, sizeof(int));
}

#define for_each_process_life(life, selection)                                            \
	for (struct entry *entry = (selection)->processes; entry; entry = entry->hh.next) \
		if (!is_collector(entry))                                                 \
			vec_for_each(life, &entry->lives)

static void put_names(struct buf *out, const char *what, const struct table *names)
{
	size_t count = HASH_COUNT(names->rows), left = count;

	if (!count)
		buf_printf(out, "; no %s is named", what);
	else
		buf_printf(out, "; %s%s%s", count > NAMES_SHOWN ? "latest " : "", what,
			   count > 1 ? "s" : "");
	table_for_each(const struct row, row, names)
		if (left-- <= NAMES_SHOWN)
			buf_printf(out, " %.64s%s", row->key.texts[0], left ? "," : "");
	if (count > NAMES_SHOWN)
		buf_printf(out, ", and %zu more", count - NAMES_SHOWN);
}

bool selection_decide(struct selection *selection, struct buf *contents)
{
	bool has_match = false;

	for_each_process_life(life, selection) {
		if (!life->has_ended)
			life->span.to = selection->runs.items[life->run].last;
		life->is_chosen = matches(selection, life);
		has_match |= life->is_chosen;
		if (life->is_chosen && life->job)
			widen(life->job, life->span.from, life->span.to);
	}
	for_each_process_life(life, selection) {
		life->is_chosen |=
			may_join_its_job(selection, life) && overlap(life->span, *life->job);
		if (life->is_chosen)
			widen(&selection->runs.items[life->run].chosen, life->span.from,
			      life->span.to);
	}
	for (struct entry *entry = selection->processes; entry; entry = entry->hh.next)
		sort_by_first_word(entry->lives.items, entry->lives.count, sizeof(struct life));
	buf_puts(contents, "events from ");
	json_put_time(contents, selection->all.from);
	buf_puts(contents, " to ");
	json_put_time(contents, selection->all.to);
	put_names(contents, "job", &selection->job_names);
	put_names(contents, "user", &selection->user_names);
	return has_match;
}

/* The latest that had begun by @time. */
static const struct life *life_at(struct selection *selection, const char *host, int pid,
				  uint64_t time)
{
	const struct entry *entry = find_process(selection, host, pid, false);
	size_t count = entry ? count_up_to(entry->lives.items, entry->lives.count,
					   sizeof(struct life), time) :
			       0;

	return count ? &entry->lives.items[count - 1] : NULL;
}

static bool loss_matters(struct selection *selection, const struct event *loss, struct span chosen)
{
	const char *where = event_text(loss, "where") ?: "";
	int pid = (int)value_int(&loss->fields, "process", 0);
	uint64_t time = time_of(loss);
	const struct life *life;

	/* A library stays without its probes, and what is removed is older than the notice. */
	if (!strcmp(where, "library") || !strcmp(where, "probe"))
		return time <= chosen.to + LOSS_DELAY;
	if (!strcmp(where, "rotation") || !strcmp(where, "disk"))
		return time >= chosen.from;
	life = pid ? life_at(selection, loss->host, pid, time) : NULL;
	/* A process that is wholly missing may have been one of the chosen job's. */
	if (pid && strcmp(where, "process") != 0 && !(life && life->is_chosen))
		return false;
	return time >= chosen.from && time <= chosen.to + LOSS_DELAY;
}

const struct event *selection_filter(struct selection *selection, const struct event *event)
{
	uint64_t time = time_of(event);
	const struct life *life = life_at(selection, event->host, event->pid, time);
	struct span chosen = life ? selection->runs.items[life->run].chosen : (struct span){};

	if (event->pid)
		return life && life->is_chosen && time <= life->span.to ? event : NULL;
	/* Nobody knows what a file that could not be read has in it. */
	if (event_is(event, "lost") && !strcmp(event_text(event, "where") ?: "", "input"))
		return event;
	if (!chosen.to || (event_is(event, "lost") ? !loss_matters(selection, event, chosen) :
						     !event_is(event, "end") && time > chosen.to))
		return NULL;
	/* The report's times should be those of the chosen jobs, not of the collector. */
	selection->moved = *event;
	if (event->real_ns)
		selection->moved.real_ns = MIN(MAX(time, chosen.from), chosen.to);
	return &selection->moved;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	hash_for_each_removed(entry, selection->processes) {
		free(entry->lives.items);
		free(entry);
	}
	hash_for_each_removed(entry, selection->jobs)
		free(entry);
	table_clear(&selection->job_names);
	table_clear(&selection->user_names);
	buf_free(&selection->key);
	free(selection->runs.items);
	free(selection);
}
