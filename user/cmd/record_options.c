// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/record_options.h"

#include <ctype.h>
#include <getopt.h>

#include "base/accounts.h"
#include "cmd/cmd.h"
#include "output/http.h"
#include "trace/plug/plug.h"

static const char help[] =
	"Usage: accelsnoop record [OPTIONS] -- CMD [ARG...]  trace CMD and its descendants\n"
	"       accelsnoop record [OPTIONS] -p PID[,PID...]  trace running processes and theirs\n"
	"       accelsnoop record [OPTIONS] -a               trace every process\n"
	"\n"
	"  -o, --output DIR          the recording (default: accelsnoop-HOST-TIME); must be empty\n"
	"      --append              continue the recording in DIR instead\n"
	"  -d, --duration TIME       stop tracing after this long\n"
	"      --no-jitdump          write no jitdumps; export makes them when it needs them\n"
	"  -e, --events LIST         any of mpi,hsa,adump,nccl (default: all)\n"
	"      --cgroup PATH         with -a: only this cgroup and those below it\n"
	"      --slurm-job ID        with -a: only what Slurm starts for this job\n"
	"      --lib PATH            attach to this library or executable first; repeatable\n"
	"      --stacks WHEN         default (failures, loads, registrations), all or none\n"
	"      --stall TIME          take stacks after this long without progress (default: 300; 0: never)\n"
	"      --symbol-path DIR     also look here for debug files; repeatable\n"
	"      --locate NAME=ADDRESS where a hidden function is, as nm prints it; repeatable\n"
	"      --json                also stream the events to standard output\n"
	"  -q, --quiet               no live lines and no summary; warnings still appear\n"
	"  -v, --verbose             show every event, and why a file or probe is passed over\n"
	"      --listen [ADDR:]PORT  serve Prometheus metrics at /metrics (ADDR: 127.0.0.1)\n"
	"      --group NAME          let this group read the recording; of A,B the first that exists\n"
	"      --max-size SIZE       keep the folder within SIZE; failures are removed last\n"
	"      --max-object-size SIZE  skip the bytes of larger code objects (default: 512M)\n"
	"      --buffer-size SIZE    the ring buffer (default: 32M, more on a large node)\n"
	"      --stack-size SIZE     how much of a stack is copied (default: 64K)\n"
	"\n"
	"A TIME is in seconds, or ends in s, m, h or d. A SIZE is in bytes, or ends in K, M or G.\n"
	"With CMD, the exit status is CMD's.\n"
	"\n"
	"Examples:\n"
	"  sudo accelsnoop record -o run -- mpirun -n 4 ./solver\n"
	"  sudo accelsnoop record -p 4711 -d 60 -e hsa\n"
	"  sudo accelsnoop record -a -q --append -o /var/log/accelsnoop --max-size 1G --listen 9464\n";

enum {
	OPTION_APPEND = 256,
	OPTION_NO_JITDUMP,
	OPTION_CGROUP,
	OPTION_SLURM_JOB,
	OPTION_LIB,
	OPTION_STACKS,
	OPTION_STALL,
	OPTION_SYMBOL_PATH,
	OPTION_LOCATE,
	OPTION_JSON,
	OPTION_LISTEN,
	OPTION_GROUP,
	OPTION_MAX_SIZE,
	OPTION_MAX_OBJECT_SIZE,
	OPTION_BUFFER_SIZE,
	OPTION_STACK_SIZE,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "all", no_argument, NULL, 'a' },
	{ "pid", required_argument, NULL, 'p' },
	{ "output", required_argument, NULL, 'o' },
	{ "duration", required_argument, NULL, 'd' },
	{ "events", required_argument, NULL, 'e' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "no-jitdump", no_argument, NULL, OPTION_NO_JITDUMP },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "slurm-job", required_argument, NULL, OPTION_SLURM_JOB },
	{ "lib", required_argument, NULL, OPTION_LIB },
	{ "stacks", required_argument, NULL, OPTION_STACKS },
	{ "stall", required_argument, NULL, OPTION_STALL },
	{ "symbol-path", required_argument, NULL, OPTION_SYMBOL_PATH },
	{ "locate", required_argument, NULL, OPTION_LOCATE },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "group", required_argument, NULL, OPTION_GROUP },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "max-object-size", required_argument, NULL, OPTION_MAX_OBJECT_SIZE },
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE },
	{ "stack-size", required_argument, NULL, OPTION_STACK_SIZE },
	{},
};

/* Negative for what is no size. */
static double size_of(const char *text)
{
	static const char units[] = "kmgt";
	char *end;
	double number = strtod(text, &end);
	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;

	end += unit != NULL;
	if (!isdigit((unsigned char)*text) ||
	    (*end && strcasecmp(end, "B") != 0 && strcasecmp(end, "iB") != 0))
		return -1;
	return unit ? number * (double)(1ULL << 10 * (unit - units + 1)) : number;
}

/* Each of the parsers logs what is wrong, and returns false. */

static bool parse_size(const char *option, const char *text, const char *least, const char *most,
		       uint64_t *size)
{
	if (size_of(text) >= size_of(least) && size_of(text) <= size_of(most)) {
		*size = (uint64_t)size_of(text);
		return true;
	}
	log_error("%s %s is not a size from %s to %s (give a number, with K, M or G)", option, text,
		  least, most);
	return false;
}

static bool parse_time(const char *option, const char *text, bool may_be_zero, uint64_t *ns)
{
	if (parse_duration(text, ns) && (*ns || may_be_zero))
		return true;
	log_error("%s %s is not a length of time (give seconds%s, or a number with s, m, h or d)",
		  option, text, may_be_zero ? "" : " above 0");
	return false;
}

static bool parse_runtimes(const char *text, uint32_t *mask)
{
	__auto_free char *copy = xstring(text);
	struct buf names = {};
	char *rest = copy;
	bool is_valid = true;

	for (const char *word; is_valid && (word = strsep(&rest, ", "));) {
		is_valid = !*word;
		for (int i = 0; runtimes[i]; i++) {
			if (!runtimes[i]->is_interpreter &&
			    (!strcasecmp(word, runtimes[i]->name) || !strcasecmp(word, "all"))) {
				*mask |= 1 << i;
				is_valid = true;
			}
		}
	}
	if (is_valid && *mask)
		return true;
	for (int i = 0; runtimes[i]; i++)
		if (!runtimes[i]->is_interpreter)
			buf_printf(&names, "%s%s", i ? "," : "", runtimes[i]->name);
	log_error("--events %s is not a list of runtimes (give any of %s)", text,
		  buf_string(&names));
	buf_free(&names);
	return false;
}

static bool parse_stacks(const char *text, uint32_t *policy)
{
	static const char *const names[] = { "default", "all", "none" };

	for (*policy = 0; *policy < ARRAY_SIZE(names); ++*policy)
		if (!strcasecmp(text, names[*policy]))
			return true;
	log_error("--stacks %s is not known (give default, all or none)", text);
	return false;
}

static bool parse_group(const char *text, struct folder_options *folder)
{
	__auto_free char *copy = xstring(text);
	char *rest = copy;

	folder->has_group = false;
	while (rest && !folder->has_group)
		folder->has_group = group_find(strsep(&rest, ","), &folder->group);
	if (!folder->has_group)
		log_error("--group %s is no group (getent group lists them)", text);
	return folder->has_group;
}

static bool parse_slurm_job(const char *text, uint32_t *job)
{
	uint64_t number;

	*job = parse_number(text, 10, &number) && number <= UINT32_MAX ? number : 0;
	if (!*job)
		log_error("--slurm-job %s is not a job's number (squeue -o %%A shows it)", text);
	return *job;
}

static bool parse_setting(int option, struct settings *settings)
{
	uint64_t size = 0;
	bool is_valid;

	switch (option) {
	case OPTION_STACKS:
		return parse_stacks(optarg, &settings->stacks);
	case OPTION_MAX_OBJECT_SIZE:
		is_valid = parse_size("--max-object-size", optarg, "0", "2G", &size);
		settings->max_object_size = size;
		return is_valid;
	case OPTION_BUFFER_SIZE:
		is_valid = parse_size("--buffer-size", optarg, "256K", "1G", &size);
		settings->ring_size = tracing_ring_size(size);
		return is_valid;
	default:
		is_valid = parse_size("--stack-size", optarg, "1K", "1M", &size);
		settings->stack_size = size;
		return is_valid;
	}
}

static bool parse_option(int option, struct record_options *options)
{
	switch (option) {
	case 'a':
		options->tracer.mode = MODE_ALL;
		return true;
	case 'o':
		options->folder.path = optarg;
		return true;
	case 'd':
		return parse_time("--duration", optarg, false, &options->duration_ns);
	case 'e':
		return parse_runtimes(optarg, &options->tracer.watcher.planning.runtimes);
	case 'q':
		return options->quiet = true;
	case 'v':
		return log_is_verbose = true;
	case OPTION_NO_JITDUMP:
		return options->no_jitdump = true;
	case OPTION_APPEND:
		return options->folder.append = true;
	case OPTION_JSON:
		return options->json = true;
	case OPTION_STALL:
		return parse_time("--stall", optarg, true, &options->tracer.stall_ns);
	case OPTION_CGROUP:
		options->tracer.cgroup = optarg;
		return true;
	case OPTION_SLURM_JOB:
		return parse_slurm_job(optarg, &options->tracer.slurm_job);
	case OPTION_LIB:
		*vec_add(&options->libraries) = optarg;
		return true;
	case OPTION_SYMBOL_PATH:
		*vec_add(&options->symbol_folders) = optarg;
		return cmd_check_symbol_path(optarg);
	case OPTION_LOCATE:
		return !planning_add_location(&options->tracer.watcher.planning, optarg);
	case OPTION_LISTEN:
		options->listen = optarg;
		if (http_address_is_valid(optarg))
			return true;
		log_error("--listen %s is not [ADDR:]PORT (give 9464 or 0.0.0.0:9464)", optarg);
		return false;
	case OPTION_GROUP:
		return parse_group(optarg, &options->folder);
	case OPTION_MAX_SIZE:
		return parse_size("--max-size", optarg, "1M", "100T", &options->max_size);
	default:
		return parse_setting(option, &options->tracer.settings);
	}
}

static const char *find_conflict(const struct record_options *options, bool has_command)
{
	bool has_all = options->tracer.mode == MODE_ALL;
	int modes = has_all + has_command + (options->pids.count > 0);

	if (modes != 1)
		return modes ? "-- CMD, -p and -a exclude each other; give one" :
			       "nothing to trace; give -- CMD, -p PID or -a";
	if (options->tracer.cgroup && !has_all)
		return "--cgroup needs -a";
	if (options->tracer.slurm_job && !has_all)
		return "--slurm-job needs -a";
	if (options->folder.append && !options->folder.path)
		return "--append needs -o DIR";
	return NULL;
}

int record_parse_options(int argc, char **argv, struct record_options *options)
{
	struct tracer_options *tracer = &options->tracer;
	const char *conflict;

	tracing_set_defaults(&tracer->settings);
	tracer->stall_ns = 300 * NS_PER_S;
	for (int option;
	     (option = getopt_long(argc, argv, "+:hap:o:d:e:qv", long_options, NULL)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		if (option == '?' || option == ':')
			return cmd_bad_option(option, argv);
		if (option == 'p' ? !tracing_parse_pids(argc, argv, &options->pids) :
				    !parse_option(option, options))
			return EXIT_USAGE;
	}
	conflict = find_conflict(options, optind < argc);
	if (conflict) {
		log_error("%s (see accelsnoop record --help)", conflict);
		return EXIT_USAGE;
	}
	if (options->pids.count)
		tracer->mode = MODE_PID;
	options->folder.is_private = tracer->mode != MODE_COMMAND;
	tracer->watcher.command = tracer->mode == MODE_COMMAND ? argv + optind : NULL;
	tracer->watcher.libraries = options->libraries.items;
	tracer->watcher.library_count = options->libraries.count;
	tracer->watcher.planning.runtimes = tracer->watcher.planning.runtimes ?: UINT32_MAX;
	return -1;
}
