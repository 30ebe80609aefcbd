// SPDX-License-Identifier: BSD-2-Clause
/* `check`: what this kernel and these libraries allow, and how to mend the rest. */
#include <getopt.h>
#include <sys/utsname.h>

#include "cmd/cmd.h"
#include "trace/kernel/features.h"
#include "trace/kernel/procfs.h"
#include "trace/plug/plug.h"
#include "trace/process/debug_search.h"
#include "trace/watch/ld_search.h"
#include "trace/watch/planning.h"

static const char help[] =
	"Usage: accelsnoop check [OPTIONS] [LIB...]\n"
	"\n"
	"Prints what the kernel allows, and for each library or executable, the runtime in it, each\n"
	"probe and how it was located, and what is missing. Without LIB it looks at the libraries in\n"
	"the loader cache and in LD_LIBRARY_PATH. It places no probe. Part of the kernel's answer needs root.\n"
	"\n"
	"  --symbol-path DIR      also look here for debug files; repeatable\n"
	"  --locate NAME=ADDRESS  where a hidden function is, as nm prints it; repeatable\n"
	"  -v, --verbose          say on standard error why each file or probe is passed over\n"
	"\n"
	"The exit status is 1 if the kernel cannot trace, or if a LIB holds no runtime.\n"
	"\n"
	"Examples:\n"
	"  sudo accelsnoop check\n"
	"  accelsnoop check /opt/rocm/lib/libhsa-runtime64.so\n";

struct checker {
	struct planning planning;
	size_t found;
};

/* Names in a library are its author's text. */
static __printf(1, 2) void print_line(const char *format, ...)
{
	struct buf line = {};
	va_list args;

	va_start(args, format);
	buf_vput_line(&line, format, args);
	va_end(args);
	fputs(buf_string(&line), stdout);
	buf_free(&line);
}

static bool check_kernel(void)
{
	int refusal = features_detect();
	bool can_trace = true;
	struct utsname node;

	uname(&node);
	print_line("Kernel %s on %s", node.release, node.machine);
	for (int i = 0; i < FEATURE_COUNT; i++) {
		const struct feature_info *feature = &features[i];

		if (refusal && feature->takes_root) {
			print_line("  %-28s unknown: %s", feature->name,
				   geteuid() ? "run with sudo to find out" : strerror(-refusal));
		} else if (kernel_has(i)) {
			print_line("  %-28s yes", feature->name);
		} else {
			print_line("  %-28s no: %s", feature->name, feature->without);
			can_trace &= feature->need != NEEDED_TO_RUN;
		}
	}
	if (!CAN_SCAN_CODE)
		print_line(
			"  %-28s no: x86-64 only; hidden functions need symbols, a debug file or --locate",
			"scanning stripped code");
	return can_trace && (!refusal || geteuid());
}

static void print_plan(const struct plan *plan, const char *path)
{
	print_line("%s", "");
	print_line("%s", path);
	print_line("  runtime %s: %s%s%s", runtimes[plan->runtime]->name, plan->product,
		   *plan->build_id ? ", build ID " : "", plan->build_id);
	for (uint32_t i = 0; i < plan->probe_count; i++) {
		const struct planned_probe *probe = &plan->probes[i];

		if (!probe->is_return_instruction)
			print_line("  %#10jx  %-10s  %s", (uintmax_t)probe->site.address,
				   plan_located_by(probe), probe->name);
	}
	for (uint32_t i = 0; i < plan->missing_count; i++)
		print_line("  missing %s: %s", plan->missing[i].name, plan->missing[i].remedy);
}

static int check_file(struct checker *checker, int fd, const char *path)
{
	__auto_free char *real = procfs_path_of(fd);
	plan_list plans;
	int err = planning_for_file(&checker->planning, fd, real ?: path, NULL, &plans);

	vec_for_each(plan, &plans)
		print_plan(plan, path);
	checker->found += plans.count;
	free(plans.items);
	return err;
}

static void check_known(int fd, const char *path, void *checker)
{
	if (fd >= 0)
		check_file(checker, fd, path);
}

static bool check_named(struct checker *checker, const char *path)
{
	__auto_close int fd = fs_open(NULL, path);
	int err = fd < 0 ? fd : check_file(checker, fd, path);

	fflush(stdout);
	if (err)
		log_error("%s: %s", path, planning_strerror(err));
	return !err;
}

static int check(struct checker *checker, char **paths)
{
	bool is_usable = check_kernel();

	for (char **path = paths; *path; path++)
		is_usable &= check_named(checker, *path);
	/* An interpreter alone is nothing to trace. */
	checker->planning.options.runtimes &= ~runtimes_of_interpreters();
	if (!*paths)
		ld_search(&checker->planning.inspector, NULL, check_known, checker);
	if (!*paths && !checker->found)
		puts("\nNo supported library is in the loader cache or LD_LIBRARY_PATH. Name one to check it.");
	inspector_stop(&checker->planning.inspector);
	return is_usable ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cmd_check(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "symbol-path", required_argument, NULL, 's' },
						 { "locate", required_argument, NULL, 'l' },
						 { "verbose", no_argument, NULL, 'v' },
						 {} };
	__auto_free char **folders = xzalloc(argc * sizeof(*folders));
	struct checker checker = { .planning.options.runtimes = UINT32_MAX };
	size_t folder_count = 0;

	for (int option; (option = getopt_long(argc, argv, ":hv", options, NULL)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0;
		log_is_verbose |= option == 'v';
		if (option == 'v')
			continue;
		if (option != 's' && option != 'l')
			return cmd_bad_option(option, argv);
		if (option == 's' ? !cmd_check_symbol_path(optarg) :
				    planning_add_location(&checker.planning.options, optarg))
			return EXIT_USAGE;
		if (option == 's')
			folders[folder_count++] = optarg;
	}
	debug_search_set_folders(folders, folder_count);
	return check(&checker, argv + optind);
}
