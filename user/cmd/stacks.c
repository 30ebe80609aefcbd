// SPDX-License-Identifier: BSD-2-Clause
/* `stacks`: where every rank is now. It runs the tracer without a probe, for one snapshot. */
#include <getopt.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "cmd/cmd.h"
#include "cmd/tracing.h"
#include "event/loss.h"
#include "output/events_file.h"
#include "output/live.h"
#include "output/report/closing.h"
#include "output/stream.h"
#include "recording/folder.h"
#include "trace/decode/emit.h"
#include "trace/process/debug_search.h"

/* Reading a process blocks while one of its threads is stuck in changing its mappings. */
#define PATIENCE (30 * NS_PER_S)

static const char help[] =
	"Usage: accelsnoop stacks [OPTIONS] -p PID[,PID...]  these processes and their descendants\n"
	"       accelsnoop stacks [OPTIONS] -a               every process that maps a runtime\n"
	"\n"
	"Prints where every rank is now and whom it waits for. No rank is stopped or signalled.\n"
	"\n"
	"  -o, --output DIR       also write a recording, which report merges with other nodes'\n"
	"      --json             print the events instead\n"
	"      --all              show the libraries' inner frames and idle threads too\n"
	"      --symbol-path DIR  also look here for debug files; repeatable\n"
	"  -v, --verbose          say why a file is passed over\n"
	"\n"
	"The exit status is 1 if there is no rank below the PIDs.\n"
	"\n"
	"Examples:\n"
	"  sudo accelsnoop stacks -p $(pidof mpirun)\n"
	"  sudo accelsnoop stacks -a -o stacks/$(hostname)\n";

struct stacks {
	struct tracer_options tracer;
	pid_list pids;
	VEC(char *) symbol_folders;
	const char *folder;
	bool as_json, shows_all;
	struct output counter;
	uint64_t taken, losses;
};

static void count_event(struct output *output, const struct event *event)
{
	struct stacks *stacks = container_of(output, struct stacks, counter);

	stacks->taken += event_is(event, "process.stack");
	stacks->losses += event_is(event, "lost");
}

static int close_counter(struct output *output __maybe_unused)
{
	return 0;
}

static bool open_outputs(struct stacks *stacks, const char *folder)
{
	stacks->counter = (struct output){ .write = count_event, .close = close_counter };
	return !folder_open(&(struct folder_options){ folder, .is_private = true }) &&
	       (!stacks->folder || tracing_add_output(events_file_open(0))) &&
	       tracing_add_output(&stacks->counter) &&
	       tracing_add_output(stacks->as_json ? stream_open() :
						    closing_stacks_open(stacks->shows_all)) &&
	       tracing_add_output(live_open(folder, true));
}

static bool take_stacks(struct stacks *stacks)
{
	__auto_close int done = eventfd(0, EFD_CLOEXEC);
	bool has_run;

	stacks->tracer.pids = stacks->pids.items;
	stacks->tracer.pid_count = stacks->pids.count;
	debug_search_set_folders(stacks->symbol_folders.items, stacks->symbol_folders.count);
	has_run = !tracer_open(&stacks->tracer) && !tracer_start();
	if (has_run) {
		tracer_take_stacks(done);
		if (tracer_run(done, now_ns() + PATIENCE) == TRACER_DEADLINE)
			loss_admit(
				"stack", 0,
				"some stacks are missing: reading a process has blocked (give -p without the one in state D)");
	}
	tracer_close();
	return has_run;
}

static int run(struct stacks *stacks)
{
	/* Code objects pass through files, even if none is kept. */
	char scratch[] = P_tmpdir "/accelsnoop-XXXXXX";
	bool has_run;

	tracing_fill_standard_descriptors();
	signal(SIGPIPE, SIG_IGN);
	if (tracer_check() || !tracing_check_pids(&stacks->pids))
		return EXIT_FAILURE;
	if (!stacks->folder && !mkdtemp(scratch)) {
		log_error("cannot make a folder in " P_tmpdir ": %m (name one with -o)");
		return EXIT_FAILURE;
	}
	has_run = open_outputs(stacks, stacks->folder ?: scratch) && take_stacks(stacks);
	has_run &= !emit_close();
	if (has_run && !stacks->taken && stacks->losses) {
		log_error(
			"no stacks: there may be ranks, but not all could be read (see the warnings)");
		has_run = false;
	} else if (has_run && !stacks->taken) {
		log_error(
			"no ranks: no process %s maps MPI or another traced runtime (see accelsnoop check)",
			stacks->pids.count ? "among or below these" : "on this node");
		has_run = !stacks->pids.count;
	}
	folder_close(!has_run || !stacks->folder);
	if (!stacks->folder)
		rmdir(scratch);
	return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns -1 to go on, or the status to exit with. */
static int parse_options(int argc, char **argv, struct stacks *stacks)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "pid", required_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'o' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "json", no_argument, NULL, 'j' },
		{ "all", no_argument, NULL, 'A' },
		{ "symbol-path", required_argument, NULL, 's' },
		{},
	};
	bool is_whole_node = false;

	for (int option; (option = getopt_long(argc, argv, "+:hap:o:v", options, NULL)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == '?' || option == ':')
			return cmd_bad_option(option, argv);
		if ((option == 'p' && !tracing_parse_pids(argc, argv, &stacks->pids)) ||
		    (option == 's' && !cmd_check_symbol_path(optarg)))
			return EXIT_USAGE;
		if (option == 's')
			*vec_add(&stacks->symbol_folders) = optarg;
		if (option == 'o')
			stacks->folder = optarg;
		is_whole_node |= option == 'a';
		log_is_verbose |= option == 'v';
		stacks->as_json |= option == 'j';
		stacks->shows_all |= option == 'A';
	}
	if (optind < argc || is_whole_node == (stacks->pids.count > 0)) {
		log_error(
			"stacks needs either -p PID or -a, and nothing else (see accelsnoop stacks --help)");
		return EXIT_USAGE;
	}
	stacks->tracer.mode = is_whole_node ? MODE_ALL : MODE_PID;
	return -1;
}

int cmd_stacks(int argc, char **argv)
{
	struct stacks stacks = {
		.tracer = { .settings.only_snapshots = true,
			    .watcher = { .planning.runtimes = UINT32_MAX,
					 .without_probes = true } },
	};
	int status = parse_options(argc, argv, &stacks);

	tracing_set_defaults(&stacks.tracer.settings);
	if (status < 0)
		status = run(&stacks);
	free(stacks.pids.items);
	free(stacks.symbol_folders.items);
	return status;
}
