// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/summary.h"

#include "analysis/adump.h"
#include "analysis/failures.h"
#include "analysis/gaps.h"
#include "analysis/hsa.h"
#include "analysis/jobs.h"
#include "analysis/journal.h"
#include "event/json.h"
#include "event/meaning.h"

struct summary {
	struct table hosts, totals, failures;
	struct quota host_quota, type_quota, failure_quota;
	struct processes processes;
	struct jobs jobs;
	struct hsa_summary hsa;
	struct adump_summary adump;
	struct gaps gaps;
	struct journal *journal; /* or NULL */
	uint64_t recordings, events, fatal_errors;
	uint64_t first_time, last_time;
	uint64_t recording_end; /* the latest time in the current recording */
};

static void add_time(struct summary *summary, const struct event *event)
{
	uint64_t time = event_time(event);

	if (!summary->recording_end || event_is(event, "start"))
		summary->processes.run_start = time;
	summary->recording_end = MAX(summary->recording_end, time);
	if (event->real_ns) {
		summary->first_time = MIN(summary->first_time ?: time, time);
		summary->last_time = MAX(summary->last_time, time);
	}
}

static const char *host_of(struct summary *summary, const struct event *event)
{
	const struct key key = { .texts = { event->host } };
	const struct row *row = table_get(&summary->hosts, &key, sizeof(*row));

	return row ? row->key.texts[0] : "other";
}

/* Returns whether some part of the summary accounts for the event. */
static bool add_known(struct summary *summary, const struct event *event)
{
	const char *host = host_of(summary, event);
	const struct report_process *followed = NULL;
	uint64_t process;

	add_time(summary, event);
	gaps_add(&summary->gaps, event, host);
	if (event->pid && !event->about->is_off_timeline && !event->about->may_follow_exit)
		followed = processes_add(&summary->processes, event, host);
	process = followed ? followed->serial : 0;
	if (summary->journal)
		journal_add(summary->journal, event, followed);
	if (event_is(event, "mpi.error") && value_bool(&event->fields, "fatal"))
		summary->fatal_errors += event_weight(event);
	return hsa_summary_add(&summary->hsa, event, process) ||
	       adump_summary_add(&summary->adump, event, process) || jobs_account_for(event);
}

void summary_add(struct summary *summary, const struct event *event)
{
	summary->events++;
	table_count(&summary->totals, &(struct key){ .texts = { event->type } },
		    event_weight(event));
	if (!(event->about->name && add_known(summary, event)) &&
	    event_level(event) != LEVEL_ROUTINE)
		failures_add(&summary->failures, event);
}

void summary_end_recording(struct summary *summary)
{
	processes_flush(&summary->processes, summary->recording_end);
	adump_summary_flush(&summary->adump);
	gaps_flush(&summary->gaps);
	summary->recording_end = 0;
	summary->recordings++;
}

static bool hit_a_limit(const struct summary *summary)
{
	return summary->host_quota.refusals || summary->type_quota.refusals ||
	       summary->failure_quota.refusals || jobs_hit_a_limit(&summary->jobs) ||
	       summary->hsa.code_quota.refusals || summary->hsa.call_quota.refusals ||
	       summary->adump.quota.refusals || summary->gaps.quota.refusals;
}

static void describe_totals(struct table *types, struct value *report)
{
	struct value *totals = value_add_object(report, "totals");
	struct value *unknown = value_add_array(report, "unknown_types");

	table_sort(types, NULL);
	table_for_listed(const struct row, row, types) {
		const char *name = event_type_find(row->key.texts[0])->name;
		struct value *entry = name ? NULL : value_add_object(unknown, NULL);

		if (name) {
			value_add_uint(totals, name, row->count);
		} else {
			value_add_uint(totals, json_keep_key(totals, row->key.texts[0]),
				       row->count);
			value_add_string(entry, "type", row->key.texts[0]);
			value_add_uint(entry, "count", row->count);
		}
	}
}

static void describe(struct summary *summary, uint64_t bad_lines, struct value *report)
{
	struct buf time = {};
	bool is_whole;

	value_add_uint(report, "recordings", summary->recordings);
	value_add_uint(report, "hosts", HASH_COUNT(summary->hosts.rows));
	value_add_uint(report, "events", summary->events);
	if (summary->first_time) {
		json_put_time(&time, summary->first_time);
		value_add_string(report, "time", buf_string(&time));
		value_add_uint(report, "duration_ns", summary->last_time - summary->first_time);
		buf_free(&time);
	}
	describe_totals(&summary->totals, report);
	value_add_uint(report, "fatal_errors", summary->fatal_errors);
	jobs_describe(&summary->jobs, report);
	hsa_summary_describe(&summary->hsa, value_add_object(report, "hsa"));
	adump_summary_describe(&summary->adump, value_add_object(report, "adump"));
	failures_describe(&summary->failures, value_add_array(report, "other_failures"));
	is_whole = gaps_describe(&summary->gaps, report);
	value_add_bool(report, "truncated", hit_a_limit(summary));
	value_add_uint(report, "bad_lines", bad_lines);
	value_add_bool(report, "complete", is_whole && !bad_lines && !hit_a_limit(summary));
}

struct summary *summary_new(void)
{
	struct summary *summary = xzalloc(sizeof(*summary));

	summary->hosts.quota = &summary->host_quota;
	summary->totals.quota = &summary->type_quota;
	summary->failures.quota = &summary->failure_quota;
	summary->processes.jobs = &summary->jobs;
	hsa_summary_init(&summary->hsa);
	adump_summary_init(&summary->adump);
	gaps_init(&summary->gaps);
	return summary;
}

void summary_keep_journal(struct summary *summary)
{
	summary->journal = journal_new();
	summary->jobs.keeps_members = true;
}

void summary_finish(struct summary *summary, uint64_t bad_lines, struct value *report)
{
	describe(summary, bad_lines, report);
	if (summary->journal)
		journal_describe(summary->journal, &summary->jobs, report);

	journal_free(summary->journal);
	jobs_free(&summary->jobs);
	hsa_summary_free(&summary->hsa);
	adump_summary_free(&summary->adump);
	failures_free(&summary->failures);
	gaps_free(&summary->gaps);
	table_clear(&summary->totals);
	table_clear(&summary->hosts);
	free(summary);
}
