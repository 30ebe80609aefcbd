// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/stories.h"

#include "event/json.h"
#include "event/parse.h"

/* In a job up to this size, each process has a story of its own, with its own times. */
#define SMALL_JOB 512
/* For the stories of all jobs, and about what their parts take as JSON. */
#define PAGE_BYTES (1500 * KIB)
#define STORY_BYTES 50
#define STEP_BYTES 30
#define LINE_BYTES 50

struct host {
	struct row row;
	struct ranks ranks;
};

/* The row counts its processes. The first of them lends its steps, which widen to cover all. */
struct story {
	struct row row;
	struct journal_process *first;
	struct ranks ranks;
	uint64_t weight;
};

struct teller {
	struct value *lines;
	size_t line_count, bytes;
};

static struct key key_of(const struct journal_process *process)
{
	struct key key = { .numbers = { 0, process->steps.count * 2 + process->is_cut_short } };

	vec_for_each(step, &process->steps)
		key.numbers[0] = (key.numbers[0] ^ (uintptr_t)step->line) * 0x9e3779b97f4a7c15 +
				 (key.numbers[0] >> 32);
	return key;
}

static void join_story(struct table *stories, struct journal_process *process, bool is_small)
{
	struct key key =
		is_small ? (struct key){ .numbers = { (uintptr_t)process } } : key_of(process);
	struct story *story = table_get(stories, &key, sizeof(*story));

	if (!story)
		return;
	ranks_add(&story->ranks, process->rank);
	if (!story->row.count++) {
		story->first = process;
		return;
	}
	for (size_t i = 0; i < process->steps.count; i++) {
		struct journal_step *all = &story->first->steps.items[i];

		all->count += process->steps.items[i].count;
		all->first = MIN(all->first, process->steps.items[i].first);
		all->last = MAX(all->last, process->steps.items[i].last);
	}
}

static size_t number_line(struct teller *teller, struct journal_line *line)
{
	static const char *const levels[] = { NULL, "warning", "failure" };
	struct value *entry;

	if (line->number)
		return line->number - 1;
	entry = value_add_object(teller->lines, NULL);
	value_add_string(entry, "type", line->row.key.texts[0]);
	value_add_string(entry, "text", line->row.key.texts[1]);
	value_add_string(entry, "level", levels[line->level]);
	if (line->stack)
		value_add_json(entry, "stack", line->stack);
	teller->bytes += LINE_BYTES + strlen(line->row.key.texts[1]) + strlen(line->stack ?: "");
	line->number = ++teller->line_count;
	return line->number - 1;
}

static void tell(struct teller *teller, const struct story *story, uint64_t start,
		 struct value *entry)
{
	struct value *steps = value_add_array(entry, "steps");

	value_add_ranks(entry, "ranks", &story->ranks);
	if (story->row.count == 1)
		value_add_int(entry, "pid", story->first->pid);
	else
		value_add_uint(entry, "processes", story->row.count);
	if (story->first->is_cut_short)
		value_add_bool(entry, "cut_short", true);
	vec_for_each(step, &story->first->steps) {
		struct value *tuple = value_add_array(steps, NULL);

		value_add_uint(tuple, NULL, number_line(teller, step->line));
		value_add_uint(tuple, NULL, step->count);
		value_add_int(tuple, NULL, (int64_t)(step->first - start) / 1000);
		value_add_int(tuple, NULL, (int64_t)(step->last - start) / 1000);
	}
	teller->bytes += STORY_BYTES + STEP_BYTES * story->first->steps.count;
}

static uint64_t weight_of(const void *story)
{
	return ((const struct story *)story)->weight;
}

/* Where there is not room for all, the culprit's matters most, and then what many share. */
static void rank_stories(struct table *stories, const struct job *job)
{
	const struct cause *cause = job->verdict.cause;

	table_for_each(struct story, story, stories) {
		bool is_first = cause && ranks_have(&story->ranks, cause->first->rank);
		bool is_blamed = cause && ranks_overlap(&story->ranks, &cause->ranks);

		story->weight = (uint64_t)(is_first + is_blamed) << 32 | story->row.count;
	}
	table_sort(stories, weight_of);
}

static void describe_job(struct teller *teller, const struct journal *journal,
			 const struct job *job, struct value *entry)
{
	struct value *host_list = value_add_array(entry, "hosts");
	struct value *story_list = value_add_array(entry, "stories");
	struct quota host_quota = {}, story_quota = {};
	struct table hosts = { .quota = &host_quota }, stories = { .quota = &story_quota };
	uint64_t told = 0, start = job->start;
	struct buf time = {};

	vec_for_each(serial, &job->members) {
		struct journal_process *process = &journal->processes.items[*serial];
		struct host *host = table_get(&hosts, &(struct key){ .texts = { process->host } },
					      sizeof(*host));

		if (host)
			ranks_add(&host->ranks, process->rank);
		if (process->steps.count)
			start = MIN(start, process->steps.items->first);
		join_story(&stories, process, job->members.count <= SMALL_JOB);
	}
	table_for_each(struct host, host, &hosts) {
		struct value *item = value_add_object(host_list, NULL);

		value_add_string(item, "host", host->row.key.texts[0]);
		value_add_ranks(item, "ranks", &host->ranks);
		free(host->ranks.items);
	}
	rank_stories(&stories, job);
	table_for_each(struct story, story, &stories) {
		if (teller->bytes < PAGE_BYTES) {
			tell(teller, story, start, value_add_object(story_list, NULL));
			told += story->row.count;
		}
		free(story->ranks.items);
	}
	json_put_time(&time, start);
	value_add_string(entry, "time", buf_string(&time));
	buf_free(&time);
	value_add_uint(entry, "untold", job->members.count - told);
	table_clear(&hosts);
	table_clear(&stories);
}

void stories_describe(const struct journal *journal, const struct jobs *jobs, struct value *section)
{
	struct teller teller = { .lines = value_add_array(section, "lines") };
	struct value *list = value_add_array(section, "jobs");

	for (size_t i = 0; i < MIN(jobs->all.count, MAX_LISTED); i++)
		describe_job(&teller, journal, jobs->all.items[i], value_add_object(list, NULL));
}
