// SPDX-License-Identifier: BSD-2-Clause
/* Picks the subcommand. */
#include "base/base.h"
#include "cmd/cmd.h"
#include "inspect/inspector.h"
#include "runtime/runtimes.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary; /* NULL for a command that only accelsnoop itself runs */
} commands[] = {
	{ "record", cmd_record, "trace a command, running processes or the whole node" },
	{ "stacks", cmd_stacks, "say where every rank is now, without stopping any" },
	{ "report", cmd_report, "say what happened, over one recording or one from each node" },
	{ "resolve", cmd_resolve, "map a device address to its kernel and source line" },
	{ "export", cmd_export, "convert a recording for perf, flame graphs or Perfetto" },
	{ "check", cmd_check, "say what this kernel and these libraries allow" },
	{ "inspector", inspector_main, NULL },
};

static void print_usage(FILE *out)
{
	fputs("Usage: accelsnoop COMMAND [OPTIONS]\n\n"
	      "Says why an MPI or accelerator job has failed or hangs: which rank, on which line.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (commands[i].summary)
			fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  sudo accelsnoop record -o run -- mpirun -n 4 ./solver\n"
	      "  accelsnoop report run\n\n"
	      "Every command has --help. --version prints the version.\n",
	      out);
}

int main(int argc, char **argv)
{
	runtimes_plug_in();
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("accelsnoop " VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	log_error("unknown command %s (see accelsnoop --help)", argv[1]);
	return EXIT_USAGE;
}
