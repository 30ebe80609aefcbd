// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/sites.h"

#include "event/meaning.h"

static struct error_site *count_at(struct sites *sites, const struct key *key, uint64_t count,
				   uint64_t time, const char *message)
{
	struct error_site *site = table_get(&sites->table, key, sizeof(*site));

	if (!site)
		return NULL;
	if (message && (!site->row.note || time < site->time)) {
		table_set_note(&sites->table, &site->row, message);
		site->time = time;
	}
	site->row.count += count;
	return site;
}

struct error_site *sites_add(struct sites *sites, const struct event *error, const char *caller)
{
	bool fatal = value_bool(&error->fields, "fatal");
	const struct key key = { .numbers = { fatal },
				 .texts = { event_text(error, "function"),
					    event_text(error, "class"), caller } };

	sites->errors += event_weight(error);
	sites->swallowed += fatal ? 0 : event_weight(error);
	return count_at(sites, &key, event_weight(error), event_time(error),
			event_text(error, "message"));
}

void sites_merge(struct sites *job, const struct sites *process, int rank)
{
	job->errors += process->errors;
	job->swallowed += process->swallowed;
	table_for_each(const struct error_site, from, &process->table) {
		struct error_site *site =
			count_at(job, &from->row.key, from->row.count, from->time, from->row.note);

		if (!site)
			continue;
		ranks_add(&site->ranks, rank);
		site->ended_job |= from->ended_job;
	}
}

static uint64_t fatal_then_frequent(const void *item)
{
	const struct error_site *site = item;

	return (site->row.key.numbers[0] | site->ended_job) << 63 | site->row.count;
}

void sites_describe(struct sites *sites, struct value *job)
{
	struct value *list;

	value_add_uint(job, "errors", sites->errors);
	value_add_uint(job, "swallowed_errors", sites->swallowed);
	list = value_add_array(job, "sites");
	table_sort(&sites->table, fatal_then_frequent);
	table_for_listed(const struct error_site, site, &sites->table) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "function", site_function(site));
		value_add_string(entry, "class", site_class(site));
		value_add_string(entry, "caller", site_caller(site));
		value_add_string(entry, "message", site->row.note);
		value_add_bool(entry, "fatal", site->row.key.numbers[0]);
		if (site->ended_job)
			value_add_bool(entry, "ended_job", true);
		value_add_uint(entry, "count", site->row.count);
		value_add_ranks(entry, "ranks", &site->ranks);
	}
}

void sites_free(struct sites *sites)
{
	table_for_each(struct error_site, site, &sites->table)
		free(site->ranks.items);
	table_clear(&sites->table);
}
