// SPDX-License-Identifier: BSD-2-Clause
/* `report`: reads recordings, sums them up, and prints that. */
#include <getopt.h>

#include "analysis/selection.h"
#include "analysis/summary.h"
#include "cmd/cmd.h"
#include "cmd/moment.h"
#include "event/json.h"
#include "input/reader.h"
#include "output/html/html.h"
#include "output/report/text.h"

static const char help[] =
	"Usage: accelsnoop report [OPTIONS] PATH...\n\n"
	"Says what happened, over one recording or one from each node: each job's verdict and\n"
	"stacks, errors by call site, GPU code objects, adump callbacks, and what may be missing.\n"
	"PATH is a recording, a folder of recordings, an events.jsonl, or - for standard input.\n"
	"It may be packed by tar or zip, and compressed by gzip, zstd, xz or bzip2.\n\n"
	"Options:\n"
	"      --job ID      only this job, by its launcher's or its scheduler's id\n"
	"      --user NAME   only this user's jobs\n"
	"      --since TIME  only jobs that ran at or after this time\n"
	"      --until TIME  only jobs that ran at or before this time\n"
	"      --all         do not shorten lists, messages and stacks to fit a screen\n"
	"      --json        print one JSON object instead\n"
	"      --html        print one web page instead, which opens offline\n"
	"  -h, --help        print this text\n\n"
	"A TIME is a length such as 90m or 2d, for that long ago, or '2026-03-01 14:00'.\n\n"
	"Examples:\n"
	"  accelsnoop report run\n"
	"  accelsnoop report --json job-1234.tgz | jq '.jobs[0].first_failure'\n"
	"  accelsnoop report --html job-1234 > job.html\n"
	"  accelsnoop report --user alice --since 2h /var/log/accelsnoop\n";

struct report_options {
	struct selection_terms terms;
	bool json, html, all;
};

/* Returns NULL after logging why. */
static struct selection *select_jobs(struct reader *reader, const struct selection_terms *terms)
{
	struct selection *selection = selection_new(terms);
	__cleanup(buf_free) struct buf contents = {};
	const struct event *event;

	while ((event = reader_next(reader)))
		selection_survey(selection, event, reader_recording(reader));
	if (!reader_error(reader) && selection_decide(selection, &contents))
		return selection;
	if (!reader_error(reader))
		log_error("no job matches%s%s%s%s%s%s (there are %s)", terms->job ? " --job " : "",
			  terms->job ?: "", terms->user ? " --user " : "", terms->user ?: "",
			  terms->since ? " --since" : "", terms->until ? " --until" : "",
			  buf_string(&contents));
	selection_free(selection);
	return NULL;
}

static void sum_up(struct reader *reader, struct selection *selection, bool has_journal,
		   struct value *report)
{
	struct summary *summary = summary_new();
	size_t recording = SIZE_MAX;
	const struct event *event;

	if (has_journal)
		summary_keep_journal(summary);
	while ((event = reader_next(reader))) {
		if (selection && !(event = selection_filter(selection, event)))
			continue;
		if (recording != SIZE_MAX && recording != reader_recording(reader))
			summary_end_recording(summary);
		recording = reader_recording(reader);
		summary_add(summary, event);
	}
	summary_end_recording(summary);
	summary_finish(summary, reader_bad_lines(reader), report);
}

static int print(struct value *report, const struct report_options *options)
{
	__cleanup(buf_free) struct buf out = {};
	int err;

	if (options->json) {
		json_put_value(&out, report);
		buf_putc(&out, '\n');
	} else if (options->html) {
		report_put_html(&out, report);
	} else {
		report_put_text(&out, report, options->all);
	}
	err = write_all(STDOUT_FILENO, out.data, out.size);
	if (err)
		log_error("cannot write the report to standard output: %s", strerror(-err));
	return err;
}

static int report(char **paths, size_t count, const struct report_options *options)
{
	const struct selection_terms *terms = &options->terms;
	bool selects = terms->job || terms->user || terms->since || terms->until;
	struct reader *reader = reader_open(paths, count, 1 + selects);
	struct selection *selection;
	struct event *tree;
	int err = -ENOENT;

	if (!reader)
		return err;
	selection = selects ? select_jobs(reader, terms) : NULL;
	if (selection || !selects) {
		tree = event_new("report");
		sum_up(reader, selection, options->html, &tree->fields);
		err = reader_error(reader) ?: print(&tree->fields, options);
		event_free(tree);
	}
	selection_free(selection);
	reader_close(reader);
	return err;
}

static bool take_moment(const char *option, uint64_t *real_ns)
{
	if (parse_moment(optarg, real_ns))
		return true;
	log_error("%s %s is not a time (give one such as 2h, 14:00 or '2026-03-01 14:00')", option,
		  optarg);
	return false;
}

static const char *find_obstacle(const struct report_options *options, bool has_path)
{
	const struct selection_terms *terms = &options->terms;

	if (!has_path)
		return "name a recording to report on";
	if (options->json && options->html)
		return "give --json or --html, not both";
	if ((terms->job && !*terms->job) || (terms->user && !*terms->user))
		return "--job and --user need a value that is not empty";
	if (terms->until && terms->since > terms->until)
		return "--since is later than --until";
	return NULL;
}

int cmd_report(int argc, char **argv)
{
	/* clang-format off */
	static const struct option known[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "html", no_argument, NULL, 'H' },
		{ "job", required_argument, NULL, 'J' },
		{ "user", required_argument, NULL, 'U' },
		{ "since", required_argument, NULL, 's' },
		{ "until", required_argument, NULL, 'u' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	/* clang-format on */
	struct report_options options = {};
	const char *obstacle;

	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == '?' || option == ':')
			return cmd_bad_option(option, argv);
		options.all |= option == 'a';
		options.json |= option == 'j';
		options.html |= option == 'H';
		if (option == 'J' || option == 'U')
			*(option == 'J' ? &options.terms.job : &options.terms.user) = optarg;
		if ((option == 's' && !take_moment("--since", &options.terms.since)) ||
		    (option == 'u' && !take_moment("--until", &options.terms.until)))
			return EXIT_USAGE;
	}
	obstacle = find_obstacle(&options, optind < argc);
	if (obstacle) {
		log_error("%s (see accelsnoop report --help)", obstacle);
		return EXIT_USAGE;
	}
	return report(argv + optind, argc - optind, &options) ? EXIT_FAILURE : EXIT_SUCCESS;
}
