// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/planning.h"

#include "trace/kernel/features.h"
#include "trace/kernel/links.h"
#include "trace/plug/plug.h"
#include "trace/process/debug_search.h"

struct callback_input {
	struct plan_options options;
	struct callback_site probe;
};

struct debug_context {
	int library;
	const char *path;
	const struct fs_context *fs;
};

static int open_native(struct elf_file *file, int fd)
{
	int err = elf_open(file, fd);

	if (err || elf_is_native(file))
		return err;
	elf_close(file);
	return -ENOTSUP;
}

int inspect_runtimes(const struct inspect_input *input)
{
	__auto_free struct plan *plan = xzalloc(sizeof(*plan));
	struct elf_file file;
	struct planner planner = { .file = &file, .options = input->data, .plan = plan };
	int err = open_native(&file, input->files[0]);

	for (uint32_t i = 0; runtimes[i] && !err; i++) {
		plan->runtime = i;
		if (!(planner.options->runtimes & 1 << i) || !runtimes[i]->plan(&planner))
			continue;
		if (!*plan->product)
			plan_product(&planner, runtimes[i]->name, NULL);
		elf_build_id(&file, plan->build_id);
		plan->is_program = elf_is_program(&file);
		buf_put(input->answer, plan, sizeof(*plan));
		memset(plan, 0, sizeof(*plan));
		memset(planner.params, 0, sizeof(planner.params));
	}
	elf_close(&planner.debug);
	elf_close(&file);
	return err;
}

static int inspect_callback(const struct inspect_input *input)
{
	const struct callback_input *asked = input->data;
	const struct callback_site *probe = &asked->probe;
	__auto_free struct plan *plan = xzalloc(sizeof(*plan));
	struct elf_file file;
	struct planner planner = { .file = &file, .options = &asked->options, .plan = plan };
	struct located where = { .by = BY_TARGET };
	int err = open_native(&file, input->files[0]);

	if (err)
		return err;
	plan->runtime = probe->site.runtime;
	memcpy(planner.params, probe->site.params, sizeof(planner.params));
	elf_code_address(&file, probe->offset, &where.address);
	plan_function(&planner, probe->name, probe->site.op, where, probe->site.returns);
	buf_put(input->answer, plan, sizeof(*plan));
	elf_close(&file);
	return 0;
}

static int ask(struct inspector *inspector, const struct inspect_request *request, plan_list *plans)
{
	struct buf answer = {};
	int err = inspector_ask(inspector, request, &answer);
	uint32_t seen = 0, known = 0;

	for (int i = 0; runtimes[i]; i++)
		known |= 1 << i;
	*plans = (plan_list){ (void *)answer.data, err ? 0 : answer.size / sizeof(struct plan), 0 };
	vec_for_each(plan, plans) {
		uint32_t bit = plan->runtime < RUNTIME_MAX ? 1 << plan->runtime : 0;

		if (!(bit & known & ~seen) || !plan_validate(plan))
			err = -EPROTO;
		seen |= bit;
	}
	if (!err && !plans->count)
		err = -ENODATA;
	if (err) {
		buf_free(&answer);
		*plans = (plan_list){};
	}
	return err;
}

/* Everybody's jobs get the probes that a debug file leads to, so it cannot be just anybody's. */
static int open_debug_file(struct file_request *request, void *context)
{
	const struct debug_context *debug = context;
	struct stat library, found;

	for (;; request->place++) {
		int fd = debug_search_open(request, debug->fs, debug->path);

		if (fd < 0 || !debug->fs || request->is_from_symbol_path ||
		    (!fs_stat(debug->fs, fd, &found) &&
		     !fs_stat(debug->fs, debug->library, &library) &&
		     (!found.st_uid || found.st_uid == library.st_uid)))
			return fd;
		log_verbose(
			"passing over that debug file: it belongs neither to root nor to the owner of %s",
			debug->path);
		close(fd);
	}
}

static struct plan_options fitted_options(const struct planning *planning)
{
	struct plan_options options = planning->options;

	options.return_probes_are_safe = kernel_has(FEATURE_SAFE_RETURNS);
	return options;
}

static void explain(const char *path, const plan_list *plans, int err)
{
	if (err)
		log_verbose("passing over %s: %s", path,
			    err == -ENODATA ? "it holds no runtime that is being traced" :
			    err == -ENOEXEC ? "it is not an ELF file" :
					      planning_strerror(err));
	vec_for_each(plan, plans) {
		log_verbose("%s holds %s, which takes %u probes", path, plan->product,
			    plan->probe_count);
		for (uint32_t i = 0; i < plan->missing_count; i++)
			log_verbose("passing over %s in %s: %s", plan->missing[i].name, path,
				    plan->missing[i].remedy);
	}
}

int planning_for_file(struct planning *planning, int fd, const char *path,
		      const struct fs_context *fs, plan_list *plans)
{
	struct plan_options options = fitted_options(planning);
	struct inspect_request request = {
		.function = inspect_runtimes,
		.data = &options,
		.size = sizeof(options),
		.file_count = 1,
		.files = { fd },
		.open = open_debug_file,
		.context = &(struct debug_context){ fd, path, fs },
	};
	int err;

	if (fs_is_foreign(fs))
		inspector_read_as(&planning->inspector, &fs->rights);
	err = ask(&planning->inspector, &request, plans);
	explain(path, plans, err);
	return err;
}

int planning_for_interpreter(struct planning *planning, int fd, const struct fs_context *fs,
			     plan_list *plans)
{
	struct plan_options options = { .runtimes = runtimes_of_interpreters() };
	struct inspect_request request = { inspect_runtimes, &options, sizeof(options),
					   .file_count = 1, .files = { fd } };

	if (fs_is_foreign(fs))
		inspector_read_as(&planning->inspector, &fs->rights);
	return ask(&planning->inspector, &request, plans);
}

int planning_for_callback(struct planning *planning, int fd, const struct callback_site *probe,
			  plan_list *plans)
{
	struct callback_input input = { fitted_options(planning), *probe };
	struct inspect_request request = {
		.function = inspect_callback,
		.data = &input,
		.size = sizeof(input),
		.file_count = 1,
		.files = { fd },
	};

	return ask(&planning->inspector, &request, plans);
}

const char *planning_strerror(int err)
{
	switch (-err) {
	case ENOEXEC:
		return "not an ELF file (name a shared library or an executable)";
	case ENOTSUP:
		return "a 32-bit file, or one for another architecture (only native 64-bit code is traced)";
	case ENODATA:
		return "it holds no supported runtime (name the library itself, or an executable that has it linked in with its symbols)";
	case ECHILD:
		return "the inspector crashed on it (it may be damaged)";
	case ETIME:
		return "the inspector hung on it (it may be damaged)";
	default:
		return links_strerror(err);
	}
}

static bool can_locate(const char *name)
{
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->can_locate && runtimes[i]->can_locate(name))
			return true;
	return false;
}

int planning_add_location(struct plan_options *options, const char *text)
{
	const char *equals = strchrnul(text, '=');
	__auto_free char *name = xformat("%.*s", (int)(equals - text), text);
	uint64_t address;

	if (!*equals || !parse_number(equals + 1, 16, &address))
		log_error(
			"--locate %s is not NAME=ADDRESS (give the address in hexadecimal, as nm prints it)",
			text);
	else if (!can_locate(name))
		log_error(
			"--locate %s names no hidden function that is traced (accelsnoop check lists them)",
			text);
	else if (options->location_count == HAND_LOCATIONS_MAX)
		log_error("--locate may be given at most %d times", HAND_LOCATIONS_MAX);
	else {
		copy_string(options->locations[options->location_count].name, name);
		options->locations[options->location_count++].address = address;
		return 0;
	}
	return -EINVAL;
}
