// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "cmd/cmd.h"
#include "event/meaning.h"
#include "output/export/export.h"
#include "output/export/timeline.h"

static const char help[] =
	"Usage: accelsnoop export --format perf|folded|trace -o FILE PATH...\n\n"
	"Converts recordings for other tools, and joins several hosts on one timeline.\n"
	"PATH is whatever accelsnoop report takes.\n\n"
	"Options:\n"
	"  -f, --format FORMAT  perf: a perf.data whose samples are the events\n"
	"                       folded: stacks for a flame graph\n"
	"                       trace: Trace Event JSON for Perfetto\n"
	"  -o, --output FILE    where to write; - is standard output, except for perf\n"
	"      --kernels NAME   for perf: only the GPU kernels with NAME in their names; it may\n"
	"                       also be a pattern with * and ?\n"
	"  -h, --help           print this text\n\n"
	"Examples:\n"
	"  accelsnoop export --format perf -o run.data run && perf report -i run.data\n"
	"  accelsnoop export --format folded -o - run | flamegraph.pl > run.svg\n"
	"  accelsnoop export --format trace -o run.json run\n";

static const struct format {
	const char *name;
	struct output *(*open)(const struct export_target *target);
	bool seeks, has_times;
} formats[] = {
	{ "perf", perf_open, true, true },
	{ "folded", folded_open, false, false },
	{ "trace", trace_json_open, false, true },
};

/* A file is written under another name first, so that a failure leaves what was there. */
struct destination {
	const char *path;
	char *draft; /* NULL for a pipe or a device */
	FILE *file;
};

static int cannot_write(const char *path, int err)
{
	log_error("cannot write %s: %s (name another file with -o)", path, strerror(-err));
	return err;
}

static int open_destination(struct destination *to, const struct format *format)
{
	bool is_stdout = !strcmp(to->path, "-");
	struct stat info;

	if (!is_stdout && (lstat(to->path, &info) || S_ISREG(info.st_mode)))
		to->draft = xformat("%s.%d.part", to->path, getpid());
	to->file = is_stdout ? stdout : fopen(to->draft ?: to->path, to->draft ? "wxe" : "we");
	if (!to->file)
		return cannot_write(to->path, -errno);
	if (!format->seeks || (!is_stdout && !fseek(to->file, 0, SEEK_SET)))
		return 0;
	log_error("the %s format cannot go to a pipe (name a file with -o)", format->name);
	fclose(to->file);
	return -ESPIPE;
}

static int close_destination(struct destination *to, int err)
{
	bool failed = ferror(to->file);

	if ((fclose(to->file) || failed) && !err)
		err = cannot_write(to->path, -(errno ?: EIO));
	if (to->draft && !err && rename(to->draft, to->path))
		err = cannot_write(to->path, -errno);
	if (to->draft && err)
		unlink(to->draft);
	return err;
}

static int replay(const struct format *format, struct export_target *target)
{
	struct timeline timeline = {};
	const struct event *event;
	struct output *output;
	uint64_t lost = 0;
	int err;

	while (format->has_times && (event = reader_next(target->reader)))
		timeline_survey(&timeline, event);
	target->is_joined = timeline.is_joined;
	output = format->open(target);
	while (!ferror(target->file) && (event = reader_next(target->reader))) {
		if (event_is(event, "lost"))
			lost += event_amount(event, "count");
		output->write(output, timeline_place(&timeline, event));
	}
	if (lost)
		log_warning("the recording lost %" PRIu64 " events (see accelsnoop report)", lost);
	err = output->close(output);
	timeline_free(&timeline);
	return err ?: reader_error(target->reader);
}

static int export(const struct format *format, char **inputs, size_t count, const char *path,
		  const char *kernels)
{
	struct reader *reader = reader_open(inputs, count, 1 + format->has_times);
	struct destination to = { .path = path };
	struct buf advice = {};
	int err;

	if (!reader)
		return -EINVAL;
	if (reader_reads(reader, path)) {
		log_error("%s is the recording itself (name another file with -o)", path);
		err = -EINVAL;
	} else {
		err = open_destination(&to, format);
	}
	if (!err) {
		struct export_target target = { to.file, path, reader, .kernels = kernels,
						.advice = &advice };

		err = close_destination(&to, replay(format, &target));
	}
	reader_close(reader);
	if (!err)
		fputs(buf_string(&advice), stderr);
	buf_free(&advice);
	free(to.draft);
	return err;
}

static const struct format *find_format(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(name, formats[i].name))
			return &formats[i];
	return NULL;
}

int cmd_export(int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "kernels", required_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const char *name = NULL, *path = NULL, *kernels = NULL;
	int option;

	while ((option = getopt_long(argc, argv, ":f:o:h", options, NULL)) != -1) {
		if (option == 'f') {
			name = optarg;
		} else if (option == 'o') {
			path = optarg;
		} else if (option == 'k') {
			kernels = optarg;
		} else if (option == 'h') {
			return fputs(help, stdout) < 0;
		} else {
			return cmd_bad_option(option, argv);
		}
	}
	if (!name || !path || optind == argc)
		log_error("export needs %s (see accelsnoop export --help)", !name ? "--format" :
									    !path ? "-o FILE" :
										    "a recording");
	else if (!find_format(name))
		log_error("unknown format %s (use perf, folded or trace)", name);
	else if (kernels && find_format(name)->open != perf_open)
		log_error("--kernels is only for --format perf");
	else
		return export(find_format(name), argv + optind, argc - optind, path, kernels) ?
			       EXIT_FAILURE :
			       EXIT_SUCCESS;
	return EXIT_USAGE;
}
