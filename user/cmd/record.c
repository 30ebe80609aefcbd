// SPDX-License-Identifier: BSD-2-Clause
/* `record`: wires the tracer to its outputs, and runs it. */
#include <malloc.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include "cmd/cmd.h"
#include "cmd/command.h"
#include "cmd/record_options.h"
#include "output/events_file.h"
#include "output/jitdump.h"
#include "output/live.h"
#include "output/metrics.h"
#include "output/report/closing.h"
#include "output/stream.h"
#include "trace/decode/emit.h"
#include "trace/process/debug_search.h"

#define STRAGGLER_PATIENCE (5 * NS_PER_S)

static char *default_folder(void)
{
	char stamp[sizeof("YYYYMMDDTHHMMSS")];
	time_t now = time(NULL);
	struct utsname node;
	struct tm clock;

	uname(&node);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", localtime_r(&now, &clock));
	return xformat("accelsnoop-%s-%s", basename(node.nodename), stamp);
}

static sigset_t signals_handled(bool has_command)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGQUIT);
	sigaddset(&set, SIGTERM);
	/* Unless under nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	if (has_command) {
		sigaddset(&set, SIGCHLD);
		sigaddset(&set, SIGUSR1);
		sigaddset(&set, SIGUSR2);
	}
	return set;
}

/* What the command must not inherit. */
static void prepare_self(const sigset_t *signals)
{
	sigprocmask(SIG_BLOCK, signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Parcels of records come and go by the thousand, and should not each be mapped afresh. */
	mallopt(M_MMAP_THRESHOLD, MIB);
	mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

/* The live output is still there for the others' closing messages, and the verdict follows it. */
static bool open_outputs(const struct record_options *options)
{
	return (!options->listen || tracing_add_output(metrics_open(options->listen))) &&
	       !folder_open(&options->folder) &&
	       (options->no_jitdump || tracing_add_output(jitdump_open())) &&
	       tracing_add_output(events_file_open(options->max_size)) &&
	       (!options->json || tracing_add_output(stream_open())) &&
	       tracing_add_output(live_open(options->folder.path, options->quiet)) &&
	       (options->quiet || options->tracer.mode != MODE_COMMAND ||
		tracing_add_output(closing_verdict_open()));
}

/* Returns whether to go on. */
static bool handle_signal(int signals, bool has_command)
{
	struct signalfd_siginfo info;
	int number =
		read(signals, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : SIGCHLD;

	if (number == SIGCHLD)
		return true;
	return has_command && (command_signal(number) || number == SIGUSR1 || number == SIGUSR2);
}

static void run(const struct record_options *options, int signals)
{
	uint64_t deadline = options->duration_ns ? now_ns() + options->duration_ns : FOREVER;
	bool has_command = options->tracer.mode == MODE_COMMAND;
	uint64_t remark_at = 0;

	for (;;) {
		enum tracer_result result =
			tracer_run(signals, MIN(deadline, remark_at ?: FOREVER));

		if (result == TRACER_NO_TARGETS || now_ns() >= deadline ||
		    (result == TRACER_READABLE && !handle_signal(signals, has_command)))
			return;
		if (result == TRACER_DEADLINE) {
			if (!options->quiet)
				log_warning(
					"%s has ended, but processes that it started run on (Ctrl-C stops tracing)",
					options->tracer.watcher.command[0]);
			remark_at = FOREVER;
		} else if (!remark_at && has_command && command_has_ended()) {
			remark_at = now_ns() + STRAGGLER_PATIENCE;
		}
	}
}

/* Returns 0, or the status of a failure to start. */
static int trace(struct record_options *options, int signals, int own_failure)
{
	bool has_command = options->tracer.mode == MODE_COMMAND;
	int status = own_failure;

	options->tracer.pids = options->pids.items;
	options->tracer.pid_count = options->pids.count;
	debug_search_set_folders(options->symbol_folders.items, options->symbol_folders.count);
	if (!open_outputs(options))
		return own_failure;
	if (!tracer_open(&options->tracer))
		status = has_command ? command_release() : 0;
	if (!status && tracer_start())
		status = own_failure;
	if (!status)
		run(options, signals);
	tracer_close();
	return status;
}

static int record(struct record_options *options)
{
	bool has_command = options->tracer.mode == MODE_COMMAND;
	int own_failure = has_command ? EXIT_OWN_FAILURE : EXIT_FAILURE, failure, err, status;
	sigset_t handled = signals_handled(has_command);
	__auto_close int signals = -1;

	tracing_fill_standard_descriptors();
	if (has_command)
		*vec_add(&options->pids) =
			command_prepare(options->tracer.watcher.command, &handled);
	prepare_self(&handled);
	signals = signalfd(-1, &handled, SFD_CLOEXEC);
	if (tracer_check() ||
	    (has_command ? *options->pids.items < 0 : !tracing_check_pids(&options->pids)))
		failure = own_failure;
	else
		failure = trace(options, signals, own_failure);
	err = emit_close();
	folder_close(failure);

	/* After --duration the command runs on, and its status is still ours. */
	while (has_command && !failure && !command_has_ended())
		handle_signal(signals, true);
	status = has_command ? command_finish() : 0;
	return failure ?: status ?: (err ? own_failure : 0);
}

int cmd_record(int argc, char **argv)
{
	__auto_free char *folder = default_folder();
	struct record_options options = {};
	int status = record_parse_options(argc, argv, &options);

	options.folder.path = options.folder.path ?: folder;
	if (status < 0)
		status = record(&options);
	free(options.pids.items);
	free(options.libraries.items);
	free(options.symbol_folders.items);
	return status;
}
