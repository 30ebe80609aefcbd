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
#define BARE_DIGITS_MIN 8
#define WORD_SIZE 64
#define SEPARATORS ",;:.()[] \t\r\n"
#define ADDRESSES_MAX 1000000

static const char help[] =
	"Usage: accelsnoop resolve DIR [--pid PID] [--json] [ADDR|KERNEL...]\n"
	"\n"
	"Maps the address of GPU code, or of a kernel descriptor, to its process, code object, kernel\n"
	"and source line. Without ADDR it finds the addresses in a ROCm fault log on standard input.\n"
	"An address that several loads held is shown once for each. A KERNEL is a part of a name, or\n"
	"a pattern with * and ?, and each load of each such kernel is shown.\n"
	"\n"
	"  -p, --pid PID  only the loads of this process\n"
	"      --json     one JSON object a line\n"
	"\n"
	"The exit status is 1 if no load held an ADDR, or held any address in the log.\n"
	"\n"
	"Examples:\n"
	"  accelsnoop resolve run 0x7f8094562900\n"
	"  accelsnoop resolve run saxpy\n"
	"  accelsnoop resolve run --pid 4711 < slurm-1234.out\n";

/*
 * Takes "0x7f00," as it stands in a log, and "0x7f00,0x7f10". Adds nothing unless it is all that.
 */
static bool read_addresses(const char *word, struct resolution *resolution)
{
	__auto_free char *copy = xstring(word);
	size_t before = resolution->queries.count;
	char *rest = copy;
	uint64_t address;

	for (const char *part; (part = strsep(&rest, SEPARATORS));) {
		if (*part && !parse_number(part, 16, &address)) {
			resolution->queries.count = before;
			break;
		}
		if (*part)
			*vec_add(&resolution->queries) = (struct query){ .address = address };
	}
	return resolution->queries.count > before;
}

/* A word without a digit is a name, even if it is "add". */
static bool read_arguments(char **words, struct resolution *resolution)
{
	for (; *words; words++) {
		if (strpbrk(*words, "0123456789") && read_addresses(*words, resolution))
			continue;
		if (!**words || isdigit((unsigned char)**words)) {
			log_error(
				"%s is not an address (give it in hexadecimal, such as 0x7f8094562900)",
				*words);
			return false;
		}
		*vec_add(&resolution->names) = (struct name_query){ .pattern = *words };
	}
	return true;
}

/* Returns 0 unless this run of letters and digits can be an address. */
static uint64_t logged_address(const char *word)
{
	const char *prefix = strcasestr(word, "0x");
	const char *digits = prefix ? prefix + strlen("0x") : word;
	int count = (int)strspn(digits, "0123456789abcdefABCDEF");
	char number[WORD_SIZE];
	uint64_t address;

	if (!prefix && (digits[count] || count < BARE_DIGITS_MIN))
		return 0;
	snprintf(number, sizeof(number), "%.*s", count, digits);
	return parse_number(number, 16, &address) && address >= LOGGED_ADDRESS_MIN ? address : 0;
}

/* The wording of fault reports changes with each ROCm, so every number in hexadecimal is tried. */
static bool read_log(FILE *log, struct resolution *resolution)
{
	for (int c = 0; c != EOF;) {
		char word[WORD_SIZE];
		uint64_t address;
		size_t count = 0;

		while (isalnum(c = getc_unlocked(log)))
			if (count < sizeof(word) - 1)
				word[count++] = (char)c;
		word[count] = '\0';
		address = logged_address(word);
		if (!address)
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

static bool report_unknown_names(const struct resolution *resolution)
{
	bool has_unknown = false;

	vec_for_each(name, &resolution->names) {
		if (!name->is_held)
			log_error(
				"%s is neither an address nor in the name of a kernel that was loaded",
				name->pattern);
		has_unknown |= !name->is_held;
	}
	return has_unknown;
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
	if (!err && report_unknown_names(resolution))
		return EXIT_USAGE;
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
