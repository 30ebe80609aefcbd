// SPDX-License-Identifier: BSD-2-Clause
/* The jobs of the text report. */
#include "event/wording.h"
#include "output/report/page.h"

#define FULL_JOBS 2
#define BRIEF_JOBS 8
#define SITES 5
#define OTHER_CAUSES 3

static void put_site(struct page *page, const struct value *site)
{
	struct buf place = {};

	wording_put_fields(&place, site,
			   value_get(site, "caller") ? " at {|caller|}" : ", call site not known");
	page_line(page, "  %9llu %-9s  %s%s%s%s", number_of(site, "count"),
		  value_bool(site, "fatal")	? "fatal" :
		  value_bool(site, "ended_job") ? "returned" :
						  "swallowed",
		  name_of(site, "function").text, optional(" ", site, "class", "").text,
		  buf_string(&place), ranks_of(", ", site, "ranks").text);
	buf_free(&place);
}

/* To be freed. */
static char *job_title(const struct value *job)
{
	const char *name = value_string(job, "job"), *batch = value_string(job, "scheduler_job");
	struct buf title = {};

	if (!value_get(job, "ranks") && !name)
		wording_put_fields(&title, job, "Process{ |comm|}");
	else
		wording_put_fields(&title, job, "Job{ |job|}{ (|comm|)}");
	if (batch && !starts_with(name ?: "", batch))
		wording_put_fields(&title, job, " in batch job {|scheduler_job|}");
	wording_put_fields(&title, job,
			   "{ of user |user|}{, spawned|spawned|}{ by job |parent_job|}");
	return buf_string(&title);
}

static void put_title(struct page *page, const struct value *job)
{
	__auto_free char *title = job_title(job);
	__auto_free char *size = xformat(" of %llu", number_of(job, "size"));

	page_line(page, "%s%s%s", title, ranks_of(": ", job, "ranks").text,
		  value_get(job, "size") && value_get(job, "ranks") ? size : "");
}

static void put_fate(struct page *page, const struct value *job, const char *key, const char *title)
{
	if (value_get(job, key))
		page_line(page, "  %s: %s", title, ranks_of("", job, key).text);
}

static void put_fates(struct page *page, const struct value *job)
{
	if (value_get(job, "first_failure")) {
		put_fate(page, job, "lost_peer", "Only lost a peer");
		put_fate(page, job, "killed_afterwards", "Killed afterwards");
	}
	if (page->all) {
		put_fate(page, job, "also_failed", "Also failed");
		put_fate(page, job, "exited_with_error", "Exited with an error status");
	}
	if (page->all || !value_get(job, "verdict"))
		put_fate(page, job, "without_finalize", "Ended without MPI_Finalize");
	if (!value_get(job, "groups"))
		put_fate(page, job, "still_running", "Still running when tracing stopped");
	put_fate(page, job, "missing_ranks", "In none of these recordings");
}

static void put_cause(struct page *page, const struct value *cause)
{
	page_line(page, "    %s", value_string(cause, "summary"));
}

static void put_verdict(struct page *page, const struct value *job)
{
	buf_putc(page->out, '\n');
	put_title(page, job);
	if (value_get(job, "verdict"))
		page_line(page, "  %s", value_string(value_get(job, "verdict"), "summary"));
	else if (value_get(job, "foreign_launcher_size"))
		page_line(page,
			  "  The launcher is of another MPI than the program, so each of its %llu "
			  "processes is rank 0 of 1.",
			  number_of(job, "foreign_launcher_size"));
}

static void put_job(struct page *page, const struct value *job)
{
	const struct value *failure = value_get(job, "first_failure");
	const struct value *swallowed = value_get(job, "first_swallowed_error");
	const char *swallowed_title = value_bool(job, "gave_up_on_error") ?
					      "The error before that" :
					      "First swallowed error";

	put_verdict(page, job);
	if (failure)
		page_put_event(page, "First failure", failure);
	page_list(page, "Other failures", value_get(job, "other_causes"), OTHER_CAUSES, put_cause);
	if (value_get(job, "warning"))
		page_line(page, "  Warning: %s",
			  value_string(value_get(job, "warning"), "summary"));
	if (value_get(job, "earlier_exit"))
		page_put_event_briefly(page, "Earlier, by its host's clock",
				       value_get(job, "earlier_exit"));
	/* Where the failure has no stack, an ignored error is the best lead. */
	if (swallowed && (value_get(failure, "stack") || value_get(job, "groups")) && !page->all)
		page_put_event_briefly(page, swallowed_title, swallowed);
	else if (swallowed)
		page_put_event(page, swallowed_title, swallowed);
	if ((value_get(job, "other_causes") || value_get(job, "earlier_exit") || swallowed) &&
	    value_bool(job, "several_hosts"))
		page_line(page, "  The order across hosts depends on their clocks.");
	put_fates(page, job);
	page_put_places(page, job);
	page_list(page, "Errors by call site", value_get(job, "sites"), SITES, put_site);
	if (value_get(job, "command") && (value_get(job, "verdict") || page->all))
		page_line(page, "  Command: %s%s", value_string(job, "command"),
			  optional(", in ", job, "cwd", "").text);
}

static void put_brief_job(struct page *page, const struct value *job)
{
	const struct value *lead = value_get(job, "verdict") ?: value_get(job, "warning");
	__auto_free char *title = job_title(job);

	if (lead)
		page_line(page, "  %s: %s", title, value_string(lead, "summary"));
	else if (value_get(job, "first_swallowed_error"))
		page_put_event_briefly(page, title, value_get(job, "first_swallowed_error"));
	else if (value_get(job, "groups"))
		page_line(page, "  %s: %s", title, value_string(job, "waiting") ?: "no stacks");
	else if (value_get(job, "foreign_launcher_size"))
		page_line(page, "  %s: started by the launcher of another MPI", title);
	else
		page_line(page, "  %s: ended without MPI_Finalize: %s", title,
			  ranks_of("", job, "without_finalize").text);
}

static bool is_remarkable(const struct value *job)
{
	static const char *const keys[] = {
		"verdict", "first_swallowed_error", "warning",
		"groups",  "foreign_launcher_size", "without_finalize"
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (value_get(job, keys[i]))
			return true;
	return false;
}

static void put_totals(struct page *page, const struct value *summary)
{
	const struct value *totals = value_get(summary, "totals");
	unsigned long long fatal = number_of(summary, "fatal_errors");
	unsigned long long returned = number_of(summary, "errors_given_up_on");
	const unsigned long long counts[] = { fatal, returned,
					      number_of(totals, "mpi.error") - fatal - returned };
	static const char *const names[] = { "fatal", "returned just before a failure",
					     "swallowed" };
	struct buf kinds = {};

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		if (counts[i])
			buf_printf(&kinds, "%s%llu %s", kinds.size ? ", " : " (", counts[i],
				   names[i]);
	buf_puts(&kinds, kinds.size ? ")" : "");
	page_line(
		page, "%s, %llu failed. MPI: %s%s, %s.", count_of(summary, "job_count", "job").text,
		number_of(summary, "failed_job_count"), count_of(totals, "mpi.error", "error").text,
		buf_string(&kinds), count_of(totals, "mpi.abort", "abort").text);
	buf_free(&kinds);
}

void page_put_jobs(struct page *page, const struct value *summary)
{
	size_t count = 0;

	if (!number_of(summary, "job_count"))
		return;
	put_totals(page, summary);
	value_for_each(job, value_get(summary, "jobs")) {
		/* A lone job is shown in any case. */
		if (!page->all && number_of(summary, "job_count") > 1 && !is_remarkable(job))
			continue;
		if (++count <= FULL_JOBS || page->all) {
			put_job(page, job);
		} else if (count <= FULL_JOBS + BRIEF_JOBS) {
			if (count == FULL_JOBS + 1)
				buf_puts(page->out, "\nMore jobs in trouble (see --all):\n");
			put_brief_job(page, job);
		}
	}
	if (count > FULL_JOBS + BRIEF_JOBS && !page->all)
		page_line(page, "  ... and %zu more", count - FULL_JOBS - BRIEF_JOBS);
}

void page_put_verdicts(struct page *page, const struct value *summary)
{
	size_t count = 0;

	value_for_each(job, value_get(summary, "jobs")) {
		if (!value_get(job, "verdict") || ++count > BRIEF_JOBS)
			continue;
		put_verdict(page, job);
		if (count <= FULL_JOBS && value_get(job, "first_failure"))
			page_put_event(page, "First failure", value_get(job, "first_failure"));
		else if (count <= FULL_JOBS)
			page_put_places(page, job);
	}
	if (count > BRIEF_JOBS)
		page_line(page, "... and %zu more jobs (see accelsnoop report)",
			  count - BRIEF_JOBS);
	if (count && !value_bool(summary, "complete"))
		page_line(page, "Some evidence may be missing (see accelsnoop report).");
}

void page_put_all_stacks(struct page *page, const struct value *summary)
{
	value_for_each(job, value_get(summary, "jobs")) {
		if (!value_get(job, "groups"))
			continue;
		buf_puts(page->out, page->out->size ? "\n" : "");
		put_title(page, job);
		page_put_places(page, job);
		put_fate(page, job, "missing_ranks", "Not among these processes");
	}
}
