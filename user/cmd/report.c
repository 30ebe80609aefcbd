// SPDX-License-Identifier: BSD-2-Clause
#include <getopt.h>

#include "analysis/summary.h"
#include "cmd/cmd.h"
#include "event/json.h"
#include "output/report/text.h"

static const char help[] =
	"Usage: accelsnoop report [OPTIONS] DIR...\n\n"
	"Says what happened, over one recording or one from each node: each job's first failure,\n"
	"errors by call site, GPU code objects, adump callbacks, and what may be missing.\n"
	"DIR is a recording's folder, an events.jsonl, or - for standard input.\n\n"
	"Options:\n"
	"      --all    do not shorten lists, messages and stacks to fit a screen\n"
	"      --json   print one JSON object instead\n"
	"  -h, --help   print this text\n\n"
	"Examples:\n"
	"  accelsnoop report run\n"
	"  accelsnoop report --json job-1234/* | jq '.jobs[0].first_failure'\n"
	"  zcat events.jsonl.gz | accelsnoop report -\n";

static int print_report(char **paths, size_t count, bool json, bool all)
{
	struct reader *reader = reader_open(paths, count);
	struct event *summary;
	struct buf out = {};
	int err;

	if (!reader)
		return -EINVAL;
	summary = event_new("report");
	summary_read(reader, &summary->fields);
	err = reader_close(reader);
	if (json) {
		json_put_value(&out, &summary->fields);
		buf_putc(&out, '\n');
	} else {
		report_put_text(&out, &summary->fields, all);
	}
	if (!err && (err = write_all(STDOUT_FILENO, out.data, out.size)))
		log_error("cannot write the report to standard output: %s", strerror(-err));
	buf_free(&out);
	event_free(summary);
	return err;
}

int cmd_report(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	bool json = false, all = false;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'a') {
			all = true;
		} else if (option == 'j') {
			json = true;
		} else if (option == 'h') {
			return fputs(help, stdout) < 0;
		} else {
			return cmd_bad_option(option, argv);
		}
	}
	if (optind == argc) {
		log_error("name a recording to report on (see accelsnoop report --help)");
		return EXIT_USAGE;
	}
	return print_report(argv + optind, argc - optind, json, all) ? EXIT_FAILURE : EXIT_SUCCESS;
}
