// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/journal.h"

#include "analysis/stories.h"
#include "event/json.h"
#include "event/meaning.h"
#include "event/wording.h"

/* Of one process. Warnings have as much room again, and so have failures and its end. */
#define MAX_STEPS 30
#define MAX_TEXT 400
#define MAX_FRAMES 48
#define MAX_NAME 200
#define MAX_KERNELS 2000

static const char *const kernel_keys[] = { "scratch_bytes", "vgpr_spills", "sgpr_spills", "vgprs",
					   "sgprs",	    "lds_bytes",   "size" };

struct kernel {
	struct row row;
	int64_t figures[ARRAY_SIZE(kernel_keys)];
};

struct journal *journal_new(void)
{
	struct journal *journal = xzalloc(sizeof(*journal));

	for (size_t i = 0; i < ARRAY_SIZE(journal->lines); i++)
		journal->lines[i].quota = &journal->line_quotas[i];
	journal->kernels.quota = &journal->kernel_quota;
	return journal;
}

static void add_kernel(struct journal *journal, const struct event *event)
{
	const struct key key = { .texts = { event_text(event, "name") } };
	struct kernel *kernel = table_get(&journal->kernels, &key, sizeof(*kernel));

	if (!kernel || kernel->row.count++)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kernel_keys); i++)
		kernel->figures[i] = value_int(&event->fields, kernel_keys[i], -1);
}

/* Addresses differ from rank to rank, so they are left out. */
static uint64_t hash_stack(const struct value *stack)
{
	uint64_t hash = 0;

	value_for_each(frame, stack) {
		const char *name = value_string(frame, "symbol") ?: "";
		unsigned int part;

		HASH_VALUE(name, strlen(name), part);
		hash = (hash * 31 + part) * 31 + value_int(frame, "line", 0);
	}
	return hash;
}

static char *stack_as_json(const struct value *stack)
{
	struct event *scratch = event_new("stack");
	struct value *frames = value_add_array(&scratch->fields, "stack");
	struct buf json = {};
	size_t count = 0;

	value_for_each(frame, stack) {
		struct value *copy = ++count <= MAX_FRAMES ? value_add_object(frames, NULL) : NULL;

		if (!copy)
			break;
		json.size = 0;
		wording_put_short_frame(&json, frame);
		value_add_format(copy, "text", "%.*s", MAX_NAME, buf_string(&json));
		if (value_bool(frame, "internal"))
			value_add_bool(copy, "internal", true);
	}
	json.size = 0;
	json_put_value(&json, frames);
	event_free(scratch);
	return buf_string(&json);
}

/* Without what differs from rank to rank: peers, addresses, and PIDs in the URIs of memory. */
static const char *wording_for(const struct event *event)
{
	if (event_is(event, "process.stack"))
		return "{taken at a |trigger|}";
	if (event_is(event, "process.start"))
		return "{already running|existing|}";
	if (!event_is(event, "hsa.load"))
		return event->about->wording;
	return starts_with(event_text(event, "uri") ?: "", "file:") ?
		       "{|uri|}{ for |target|}{, from |caller|}" :
		       "code in memory{ for |target|}{, kernels: |kernels|}{, from |caller|}";
}

/* Each level has its own room, so that what a program goes on from crowds out no real failure. */
static enum event_level level_of(const struct event *event)
{
	bool may_repeat = event->about->is_call || event->about->is_counted;

	if (event_is_bad_exit(event))
		return LEVEL_FAILURE;
	if (event_has_failed(event) && may_repeat && !value_bool(&event->fields, "fatal"))
		return LEVEL_WARNING;
	return event_level(event);
}

static struct journal_line *line_for(struct journal *journal, const struct event *event)
{
	/* The job's tree has the stacks of snapshots. */
	const struct value *stack =
		event_is(event, "process.stack") ? NULL : value_get(&event->fields, "stack");
	struct key key = { .numbers = { hash_stack(stack) }, .texts = { event->type } };
	enum event_level level = level_of(event);
	struct journal_line *line;

	journal->text.size = 0;
	wording_put_fields(&journal->text, &event->fields, wording_for(event));
	journal->text.size = MIN(journal->text.size, MAX_TEXT);
	key.texts[1] = buf_string(&journal->text);
	line = table_get(&journal->lines[level], &key, sizeof(*line));
	if (line && !line->row.count++) {
		line->level = level;
		line->stack = value_first(stack) ? stack_as_json(stack) : NULL;
		line->row.size += strlen(line->stack ?: "");
		journal->line_quotas[level].used += strlen(line->stack ?: "");
	}
	return line;
}

static void add_step(struct journal *journal, struct journal_process *process,
		     const struct event *event)
{
	enum event_level level = event_is(event, "process.exit") ? LEVEL_FAILURE : level_of(event);
	size_t room = MAX_STEPS * (size_t)(level + 1);
	struct journal_step step = { NULL, event_weight(event), event_time(event),
				     event_time(event) };

	if (level != LEVEL_ROUTINE || process->steps.count < room)
		step.line = line_for(journal, event);
	vec_for_each(known, &process->steps) {
		if (known->line == step.line) {
			known->count += step.count;
			known->last = MAX(known->last, step.last);
			return;
		}
	}
	if (step.line && process->steps.count < room)
		*vec_add(&process->steps) = step;
	else
		process->is_cut_short = true;
}

void journal_add(struct journal *journal, const struct event *event,
		 const struct report_process *process)
{
	struct journal_process *entry;

	if (event_is(event, "hsa.kernel"))
		add_kernel(journal, event);
	if (!process)
		return;
	while (journal->processes.count <= process->serial)
		(void)vec_add(&journal->processes);
	entry = &journal->processes.items[process->serial];
	entry->host = process->id.host;
	entry->pid = event->pid;
	entry->rank = process->rank;
	if (!event->about->is_call || event_has_failed(event))
		add_step(journal, entry, event);
}

static uint64_t by_scratch_then_registers(const void *item)
{
	const struct kernel *kernel = item;

	return (uint64_t)MAX(kernel->figures[0], 0) << 16 | (uint16_t)MAX(kernel->figures[3], 0);
}

static void describe_kernels(struct journal *journal, struct value *section)
{
	struct value *list = value_add_array(section, "kernels");

	value_add_uint(section, "kernel_count", HASH_COUNT(journal->kernels.rows));
	table_sort(&journal->kernels, by_scratch_then_registers);
	table_for_each(const struct kernel, kernel, &journal->kernels) {
		const char *name = kernel->row.key.texts[0] ?: "";
		struct value *entry;

		if (kernel->row.place == MAX_KERNELS)
			break;
		entry = value_add_object(list, NULL);
		journal->text.size = 0;
		wording_put_start(&journal->text, name, strlen(name), MAX_NAME);
		value_add_string(entry, "name", buf_string(&journal->text));
		value_add_uint(entry, "loads", kernel->row.count);
		for (size_t i = 0; i < ARRAY_SIZE(kernel_keys); i++)
			if (kernel->figures[i] >= 0)
				value_add_int(entry, kernel_keys[i], kernel->figures[i]);
	}
}

void journal_describe(struct journal *journal, const struct jobs *jobs, struct value *report)
{
	struct value *section = value_add_object(report, "journal");

	stories_describe(journal, jobs, section);
	describe_kernels(journal, section);
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	vec_for_each(process, &journal->processes)
		free(process->steps.items);
	for (size_t i = 0; i < ARRAY_SIZE(journal->lines); i++) {
		table_for_each(struct journal_line, line, &journal->lines[i])
			free(line->stack);
		table_clear(&journal->lines[i]);
	}
	table_clear(&journal->kernels);
	free(journal->processes.items);
	buf_free(&journal->text);
	free(journal);
}
