// SPDX-License-Identifier: BSD-2-Clause
/* The jobs of the text report. */
#include "output/report/page.h"
#include "event/wording.h"

#define FULL_JOBS 2
#define BRIEF_JOBS 8
#define SITES 5
#define FRAMES 10
#define MESSAGE_LINES 4
#define MESSAGE_WIDTH 300

static bool has_type(const struct value *event, const char *type)
{
	return !strcmp(value_string(event, "type") ?: "", type);
}

/* "rank 2 on node7 (pid 4242)", to be freed. */
static char *who(const struct value *event)
{
	if (!value_get(event, "rank"))
		return xformat("pid %llu on %s", number_of(event, "pid"),
			       name_of(event, "host").text);
	return xformat("rank %llu on %s (pid %llu)", number_of(event, "rank"),
		       name_of(event, "host").text, number_of(event, "pid"));
}

/* To be freed. */
static char *what(const struct value *event)
{
	int signal = (int)number_of(event, "signal"), status = (int)number_of(event, "exit_code");
	struct phrase where = optional(" at ", event, "caller", "");
	struct phrase on = optional(" on ", event, "communicator", "");

	if (has_type(event, "mpi.error"))
		return xformat("%s failed%s%s%s%s",
			       value_string(event, "function") ?: "an MPI call",
			       optional(" with ", event, "class", "").text,
			       optional(" (", event, "cause", ")").text, on.text, where.text);
	if (has_type(event, "mpi.abort"))
		return xformat("called MPI_Abort with exit code %d%s%s", status, on.text,
			       where.text);
	if (signal && sigabbrev_np(signal))
		return xformat("died of signal %d (SIG%s)", signal, sigabbrev_np(signal));
	if (signal)
		return xformat("died of signal %d", signal);
	return xformat("exited with status %d%s", status, status ? "" : ", without MPI_Finalize");
}

/* MPICH's messages have a line for each level of the library. */
static void put_message(struct page *page, const char *message)
{
	for (int line = 0; message && *message && (line < MESSAGE_LINES || page->all); line++) {
		int length = (int)strcspn(message, "\n");
		bool cut = length > MESSAGE_WIDTH && !page->all;

		page_line(page, "    %.*s%s", cut ? MESSAGE_WIDTH : length, message,
			  cut ? "..." : "");
		message += length + (message[length] != '\0');
	}
}

static void put_frame(struct page *page, const struct value *frame)
{
	struct buf text = {};

	wording_put_frame(&text, frame);
	page_line(page, "      %s", buf_string(&text));
	buf_free(&text);
}

static void put_stack(struct page *page, const struct value *event)
{
	size_t count = 0;

	value_for_each(frame, value_get(event, "stack")) {
		if (count++ == FRAMES && !page->all) {
			page_line(page, "      ... (see --all)");
			return;
		}
		put_frame(page, frame);
		if (!page->all && !strcmp(value_string(frame, "symbol") ?: "", "main"))
			return;
	}
	if (value_bool(event, "stack_truncated"))
		page_line(page, "      ... (the stack was cut short)");
}

static void put_incident(struct page *page, const char *title, const struct value *event)
{
	__auto_free char *subject = who(event), *action = what(event);

	page_line(page, "  %s: %s at %s", title, subject, name_of(event, "time").text);
	page_line(page, "    %s", action);
	put_message(page, value_string(event, "message"));
	put_stack(page, event);
}

static void put_aside(struct page *page, const char *title, const struct value *event)
{
	__auto_free char *subject = who(event), *action = what(event);

	page_line(page, "  %s: %s at %s: %s", title, subject, name_of(event, "time").text, action);
}

static void put_site(struct page *page, const struct value *site)
{
	page_line(page, "  %9llu %-9s  %s%s%s%s", number_of(site, "count"),
		  value_bool(site, "fatal") ? "fatal" : "swallowed", name_of(site, "function").text,
		  optional(" ", site, "class", "").text,
		  value_string(site, "caller") ? optional(" at ", site, "caller", "").text :
						 ", call site not known",
		  ranks_of(", ", site, "ranks").text);
}

/* To be freed. */
static char *job_title(const struct value *job)
{
	if (!value_get(job, "ranks") && !value_get(job, "job"))
		return xformat("Process%s", optional(" ", job, "comm", "").text);
	return xformat("Job%s%s", optional(" ", job, "job", "").text,
		       optional(" (", job, "comm", ")").text);
}

static void put_fates(struct page *page, const struct value *job)
{
	static const char *const fates[][2] = {
		{ "also_failed", "Also failed" },
		{ "killed_afterwards", "Killed afterwards" },
		{ "exited_with_error", "Exited with an error status" },
		{ "without_finalize", "Ended without MPI_Finalize" },
		{ "still_running", "Still running when tracing stopped" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fates); i++)
		if (value_get(job, fates[i][0]))
			page_line(page, "  %s: %s", fates[i][1],
				  ranks_of("", job, fates[i][0]).text);
}

static void put_job(struct page *page, const struct value *job)
{
	const struct value *failure = value_get(job, "first_failure");
	const struct value *swallowed = value_get(job, "first_swallowed_error");
	__auto_free char *title = job_title(job);
	__auto_free char *size = xformat(" of %llu", number_of(job, "size"));

	buf_putc(page->out, '\n');
	page_line(page, "%s%s%s", title, ranks_of(": ", job, "ranks").text,
		  value_get(job, "size") && value_get(job, "ranks") ? size : "");
	if (failure)
		put_incident(page, "First failure", failure);
	if (value_get(job, "earlier_exit"))
		put_aside(page, "Earlier, by its host's clock", value_get(job, "earlier_exit"));
	/* Where the failure has no stack, an ignored error is the best lead. */
	if (swallowed && value_get(failure, "stack") && !page->all)
		put_aside(page, "First swallowed error", swallowed);
	else if (swallowed)
		put_incident(page, "First swallowed error", swallowed);
	if ((failure || swallowed) && value_bool(job, "several_hosts"))
		page_line(page, "  The order across hosts depends on their clocks.");
	put_fates(page, job);
	page_list(page, "Errors by call site", value_get(job, "sites"), SITES, put_site);
}

static const struct value *lead_of(const struct value *job)
{
	return value_get(job, "first_failure") ?: value_get(job, "first_swallowed_error");
}

static void put_brief_job(struct page *page, const struct value *job)
{
	__auto_free char *title = job_title(job);

	if (lead_of(job))
		put_aside(page, title, lead_of(job));
	else
		page_line(page, "  %s: ended without MPI_Finalize: %s", title,
			  ranks_of("", job, "without_finalize").text);
}

void page_put_jobs(struct page *page, const struct value *summary)
{
	const struct value *totals = value_get(summary, "totals");
	unsigned long long fatal = number_of(summary, "fatal_errors");
	size_t count = 0;

	if (!number_of(summary, "job_count"))
		return;
	page_line(page, "%s, %llu failed. MPI: %s (%llu fatal, %llu swallowed), %s.",
		  count_of(summary, "job_count", "job").text,
		  number_of(summary, "failed_job_count"),
		  count_of(totals, "mpi.error", "error").text, fatal,
		  number_of(totals, "mpi.error") - fatal,
		  count_of(totals, "mpi.abort", "abort").text);
	value_for_each(job, value_get(summary, "jobs")) {
		/* The list has those in trouble first. A lone job is shown in any case. */
		if (!page->all && number_of(summary, "job_count") > 1 && !lead_of(job) &&
		    !value_get(job, "without_finalize"))
			break;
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
