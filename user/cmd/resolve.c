// SPDX-License-Identifier: BSD-2-Clause
/* `resolve`: device address -> process, code object, kernel, source line. */
#include <ctype.h>
#include <getopt.h>
#include <limits.h>

#include "cmd/cmd.h"
#include "input/reader.h"
#include "output/resolution_text.h"

/* Shorter numbers in a log are flags and sizes. */
#define LOGGED_ADDRESS_MIN 0x10000
#define ADDRESSES_MAX 1000000

static const char help[] =
	"Usage: accelsnoop resolve DIR [--pid PID] [--json] [ADDR...]\n"
	"\n"
	"Maps the address of GPU code, or of a kernel descriptor, to its process, code object, kernel\n"
	"and source line. Without ADDR it finds the addresses in a ROCm fault log on standard input.\n"
	"An address that several loads held is shown once for each.\n"
	"\n"
	"  -p, --pid PID  only the loads of this process\n"
	"      --json     one JSON object a line\n"
	"\n"
	"The exit status is 1 if no load held an ADDR, or held any address in the log.\n"
	"\n"
	"Examples:\n"
	"  accelsnoop resolve run 0x7f8094562900\n"
	"  accelsnoop resolve run --pid 4711 < slurm-1234.out\n";

static bool read_arguments(char **words, struct resolution *resolution)
{
	for (uint64_t address; *words; words++) {
		if (!parse_number(*words, 16, &address)) {
			log_error(
				"%s is not an address (give it in hexadecimal, such as 0x7f8094562900)",
				*words);
			return false;
		}
		*vec_add(&resolution->queries) = (struct query){ .address = address };
	}
	return true;
}

/* The wording of fault reports changes with each ROCm, so every number in hexadecimal is tried. */
static bool read_log(FILE *log, struct resolution *resolution)
{
	for (int before = 0, c; (c = getc(log)) != EOF; before = c) {
		char digits[sizeof(uint64_t) * 2 + 2] = "";
		uint64_t address;
		size_t count = 0;

		if (before != '0' || tolower(c) != 'x')
			continue;
		while (isxdigit(c = getc(log)))
			if (count < sizeof(digits) - 1)
				digits[count++] = (char)c;
		if (!parse_number(digits, 16, &address) || address < LOGGED_ADDRESS_MIN)
			continue;
		if (resolution->queries.count == ADDRESSES_MAX) {
			log_error(
				"the log has more than %d addresses (pass only the fault's lines)",
				ADDRESSES_MAX);
			return false;
		}
		*vec_add(&resolution->queries) = (struct query){ .address = address };
	}
	if (!resolution->queries.count)
		log_error("standard input holds no address (give a ROCm fault log, or an ADDR)");
	return resolution->queries.count;
}

static bool report_misses(const struct resolution *resolution, bool is_log)
{
	size_t misses = 0;

	vec_for_each(query, &resolution->queries)
		misses += !query->is_held;
	/* Most numbers in a log are the addresses of data. */
	if (is_log && misses == resolution->queries.count)
		log_error(
			"no load held any of the log's %zu addresses, such as %#jx (only code and kernel descriptors can be resolved)",
			misses, (uintmax_t)resolution->queries.items[misses - 1].address);
	vec_for_each(query, &resolution->queries)
		if (!is_log && !query->is_held)
			log_error(
				"no load%s held %#jx (only code and kernel descriptors can be resolved)",
				resolution->pid ? " of that process" : "",
				(uintmax_t)query->address);
	return is_log ? misses == resolution->queries.count : misses;
}

static int resolve(char **path, struct resolution *resolution, bool is_log)
{
	struct reader *reader =
		is_log && !read_log(stdin, resolution) ? NULL : reader_open(path, 1, 1);
	const struct event *event;
	int err;

	if (!reader)
		return EXIT_FAILURE;
	resolution_begin(resolution);
	while ((event = reader_next(reader)))
		resolution_take(resolution, event, reader_recording(reader));
	err = reader_error(reader) ?: resolution_print(resolution, reader);
	reader_close(reader);
	return err || report_misses(resolution, is_log) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cmd_resolve(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "pid", required_argument, NULL, 'p' },
						 { "json", no_argument, NULL, 'j' },
						 {} };
	struct resolution resolution = {};
	int status = EXIT_USAGE;
	uint64_t pid = 0;

	for (int option; (option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option != 'p' && option != 'j')
			return cmd_bad_option(option, argv);
		resolution.as_json |= option == 'j';
		if (option == 'p' && (!parse_number(optarg, 10, &pid) || !pid || pid > INT_MAX)) {
			log_error("--pid %s is not a process id (give one number)", optarg);
			return EXIT_USAGE;
		}
	}
	resolution.pid = (int)pid;
	if (optind == argc)
		log_error("no recording given (see accelsnoop resolve --help)");
	else if (optind + 1 == argc && (isatty(STDIN_FILENO) || !strcmp(argv[optind], "-")))
		log_error(
			"no address given, and no log on standard input (see accelsnoop resolve --help)");
	else if (read_arguments(argv + optind + 1, &resolution))
		status = resolve(argv + optind, &resolution, optind + 1 == argc);
	resolution_free(&resolution);
	return status;
}
