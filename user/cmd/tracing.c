// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/tracing.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <sys/sysinfo.h>

#include "trace/decode/emit.h"

#define RING_SIZE_MIN (256 * KIB)
#define RING_SIZE_DEFAULT_MIN (32 * MIB)
/* Room for each CPU's rank to fail at once, with a full stack, a few times over. */
#define RING_SIZE_PER_CPU (256 * KIB)

static bool parse_pids(const char *text, pid_list *pids)
{
	__auto_free char *copy = xstring(text);
	size_t before = pids->count;
	char *rest = copy;
	uint64_t pid = 1;

	/* pidof and pgrep separate them with spaces and newlines. */
	for (const char *word; pid && (word = strsep(&rest, ", \n"));) {
		if (*word && (!parse_number(word, 10, &pid) || pid > INT_MAX))
			pid = 0;
		else if (*word)
			*vec_add(pids) = (pid_t)pid;
	}
	if (pid && pids->count > before)
		return true;
	log_error("-p %s is not a list of process ids (give numbers, separated by commas)", text);
	return false;
}

bool tracing_parse_pids(int argc, char **argv, pid_list *pids)
{
	bool is_valid = parse_pids(optarg, pids);

	/* As in -p $(pidof solver). */
	while (is_valid && optind < argc && isdigit((unsigned char)*argv[optind]))
		is_valid = parse_pids(argv[optind++], pids);
	return is_valid;
}

bool tracing_check_pids(pid_list *pids)
{
	vec_for_each(pid, pids) {
		pid_t process = procfs_process_of(*pid);

		if (!process || process == getpid() || !procfs_is_running(process)) {
			log_error(
				"no such process: %d (give the id of a running process, as ps shows it)",
				*pid);
			return false;
		}
		*pid = process;
	}
	return true;
}

uint32_t tracing_ring_size(uint64_t wanted)
{
	uint32_t size = RING_SIZE_MIN;

	while (size < wanted)
		size *= 2;
	return size;
}

void tracing_set_defaults(struct settings *settings)
{
	settings->ring_size =
		tracing_ring_size(MAX(RING_SIZE_DEFAULT_MIN, get_nprocs() * RING_SIZE_PER_CPU));
	settings->stack_size = 64 * KIB;
	settings->max_object_size = 512 * MIB;
}

void tracing_fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_descriptor(&fd);
}

bool tracing_add_output(struct output *output)
{
	if (output)
		emit_to(output);
	return output;
}
