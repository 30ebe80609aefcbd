// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/kernel.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <sys/mman.h>

#include "accelsnoop.skel.h"
#include "base/background.h"
#include "event/loss.h"
#include "trace/kernel/features.h"
#include "trace/kernel/procfs.h"
#include "trace/kernel/types.h"
#include "trace/kernel/uprobe.h"
#include "trace/plug/plug.h"

/* Without KASAN, and a page where that is larger. */
#define KERNEL_STACK_SIZE (16 * KIB)

/* The order of the programs on a tracepoint. */
enum turn {
	TURN_RUNTIME, /* so that what it adds to a stack is known when that is decoded */
	TURN_CORE,
	TURN_SPARE,
	TURN_COUNT
};

static struct accelsnoop_bpf *skeleton;
static struct settings loaded_settings;

static __printf(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format,
				       va_list args)
{
	return level != LIBBPF_DEBUG && getenv("ACCELSNOOP_DEBUG") ?
		       vfprintf(stderr, format, args) :
		       0;
}

static bool is_uprobe(const struct bpf_program *program)
{
	return !strcmp(bpf_program__section_name(program), "uprobe");
}

static bool is_tracepoint(const struct bpf_program *program)
{
	return starts_with(bpf_program__section_name(program), "raw_tp/");
}

static enum turn turn_of(const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);

	return starts_with(name, "spare_") ? TURN_SPARE :
	       starts_with(name, "on_")	   ? TURN_CORE :
					     TURN_RUNTIME;
}

/* For Linux 5.10 to 5.14, whose pt_regs end each kernel stack. */
static uint32_t registers_offset(void)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	int id = kernel ? btf__find_by_name_kind(kernel, "pt_regs", BTF_KIND_STRUCT) : -1;
	uint32_t size = id < 0 ? 0 : btf__type_by_id(kernel, id)->size;

	btf__free(kernel);
	return MAX(KERNEL_STACK_SIZE, (size_t)getpagesize()) - size;
}

static void fit_to_kernel(const struct settings *settings)
{
	struct settings *fitted = &loaded_settings;
	struct bpf_program *program;

	*fitted = *settings;
	fitted->sleepable = kernel_has(FEATURE_SLEEPABLE);
	fitted->return_probes = kernel_has(FEATURE_SAFE_RETURNS);
	fitted->cookies = kernel_has(FEATURE_COOKIES);
	fitted->memory_at_exit = kernel_has(FEATURE_MEMORY_AT_EXIT);
	/* No trial tells whether tracepoints can be preempted, but that came later than this. */
	fitted->has_spares = fitted->memory_at_exit && !settings->only_snapshots;
	fitted->task_registers = kernel_has(FEATURE_TASK_REGISTERS);
	fitted->registers_offset = fitted->task_registers ? 0 : registers_offset();
	memcpy((void *)&skeleton->rodata->settings, fitted, sizeof(*fitted));
	bpf_object__for_each_program(program, skeleton->obj) {
		if (!is_uprobe(program))
			continue;
		if (fitted->sleepable)
			bpf_program__set_flags(program, BPF_F_SLEEPABLE);
		if (kernel_has(FEATURE_MULTI_LINKS))
			bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	}
	bpf_program__set_autoload(skeleton->progs.find_inode, kernel_has(FEATURE_FIND_VMA));
	bpf_program__set_autoload(skeleton->progs.on_fork, !settings->all_processes);
	bpf_program__set_autoload(skeleton->progs.on_do_exit,
				  kernel_has(FEATURE_EXIT_STACKS) && !fitted->memory_at_exit);
	bpf_map__set_max_entries(skeleton->maps.ring, settings->ring_size);
	if (settings->all_processes)
		bpf_map__set_max_entries(skeleton->maps.targets, 1);
	if (fitted->cookies)
		bpf_map__set_max_entries(skeleton->maps.site_names, 1);
}

static void leave_out(const char *name)
{
	__auto_free char *prefix = xformat("%s_", name);
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, skeleton->obj)
		if (starts_with(bpf_program__name(program), prefix))
			bpf_program__set_autoload(program, false);
	bpf_object__for_each_map(map, skeleton->obj)
		if (starts_with(bpf_map__name(map), prefix))
			bpf_map__set_autocreate(map, false);
}

/* `stacks` neither probes anything nor waits for anything to end. */
static void keep_only_snapshots(void)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
		if (program != skeleton->progs.look_at_task &&
		    program != skeleton->progs.sample_task && program != skeleton->progs.find_inode)
			bpf_program__set_autoload(program, false);
}

static int offer_to_spares(enum passage_kind kind, const struct bpf_program *program)
{
	return bpf_map_update_elem(bpf_map__fd(skeleton->maps.spare_handlers), &kind,
				   &(int){ bpf_program__fd(program) }, BPF_ANY);
}

static int attach_tracepoints(enum turn turn)
{
	for (int i = 0; i < skeleton->skeleton->prog_cnt; i++) {
		const struct bpf_prog_skeleton *row = &skeleton->skeleton->progs[i];

		if (!bpf_program__autoload(*row->prog) || turn_of(*row->prog) != turn ||
		    !is_tracepoint(*row->prog))
			continue;
		*row->link = bpf_program__attach(*row->prog);
		if (!*row->link)
			return -errno;
	}
	return 0;
}

static void attach_exit_kprobe(void)
{
	if (!bpf_program__autoload(skeleton->progs.on_do_exit))
		return;
	skeleton->links.on_do_exit =
		bpf_program__attach_kprobe(skeleton->progs.on_do_exit, false, "do_exit");
	if (!skeleton->links.on_do_exit)
		loss_admit("probe", 0,
			   "cannot probe the kernel's do_exit: %m; exits will have no stacks");
}

static int load(const struct settings *settings, uint32_t traced)
{
	__auto_close int types = memfd_create("btf", MFD_CLOEXEC);
	__auto_free char *path = procfs_link_to(types);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
	int err;

	skeleton = accelsnoop_bpf__open_opts(&options);
	if (!skeleton)
		return -errno;
	fit_to_kernel(settings);
	for (int i = 0; runtimes[i]; i++)
		if (!(traced & 1 << i) && !runtimes[i]->is_interpreter)
			leave_out(runtimes[i]->name);
	if (!loaded_settings.has_spares)
		leave_out("spare");
	if (settings->only_snapshots)
		keep_only_snapshots();
	err = types_write_excerpt(bpf_object__btf(skeleton->obj), types);
	err = err ?: accelsnoop_bpf__load(skeleton);
	/* libbpf goes on without mapping it if its own trial of the kernel has failed. */
	if (!err && !skeleton->bss)
		err = -EOPNOTSUPP;
	if (!err && loaded_settings.has_spares)
		err = offer_to_spares(PASSAGE_EXEC, skeleton->progs.on_exec) ?:
			      offer_to_spares(PASSAGE_EXIT, skeleton->progs.on_exit);
	for (enum turn turn = 0; turn < TURN_COUNT && !err; turn++)
		err = attach_tracepoints(turn);
	if (!err)
		attach_exit_kprobe();
	return err;
}

int kernel_load(const struct settings *settings, uint32_t traced)
{
	int err;

	libbpf_set_print(print_libbpf);
	err = load(settings, traced);
	if (err == -ENOMEM)
		log_error("cannot load BPF programs: out of memory (lower --buffer-size)");
	else if (err)
		log_error(
			"cannot load BPF programs: %s (ACCELSNOOP_DEBUG=1 shows the kernel's reason)",
			strerror(-err));
	return err;
}

void kernel_set_dozing(bool dozing)
{
	skeleton->bss->dozing = dozing;
}

static void remove_links(void *links)
{
	for (struct bpf_link **link = links; *link; link++)
		bpf_link__destroy(*link);
	free(links);
}

/* The kernel waits for a grace period if a tracepoint's first program goes before the others. */
static void detach_in_reverse(void)
{
	const struct bpf_object_skeleton *rows = skeleton->skeleton;
	struct bpf_link **links = xzalloc((rows->prog_cnt + 1) * sizeof(struct bpf_link *)),
			**next = links;

	for (enum turn turn = TURN_COUNT; turn--;) {
		for (int i = 0; i < rows->prog_cnt; i++) {
			if (!*rows->progs[i].link || turn_of(*rows->progs[i].prog) != turn)
				continue;
			*next++ = *rows->progs[i].link;
			*rows->progs[i].link = NULL;
		}
	}
	background_run(remove_links, links);
}

void kernel_stop(void)
{
	/* The spares rest from now on, so this count is the last. */
	kernel_count_skipped();
	skeleton->bss->stopped = true;
	detach_in_reverse();
}

void kernel_unload(void)
{
	background_wait();
	accelsnoop_bpf__destroy(skeleton);
	skeleton = NULL;
}

const struct settings *kernel_settings(void)
{
	return &loaded_settings;
}

int kernel_map(const char *name)
{
	return bpf_object__find_map_fd_by_name(skeleton->obj, name);
}

int kernel_program(const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(skeleton->obj, name));
}

void kernel_read_losses(uint64_t totals[LOSS_KINDS])
{
	int cpus = libbpf_num_possible_cpus();
	__auto_free uint64_t *counts = xzalloc(cpus * sizeof(*counts));

	for (uint32_t kind = 0; kind < LOSS_KINDS; kind++) {
		totals[kind] = 0;
		bpf_map_lookup_elem(bpf_map__fd(skeleton->maps.losses), &kind, counts);
		for (int cpu = 0; cpu < cpus; cpu++)
			totals[kind] += counts[cpu];
	}
}

uint64_t kernel_count_skipped(void)
{
	static uint64_t skipped;
	struct bpf_program *program;
	uint64_t total = 0;

	if (skeleton->bss->stopped)
		return skipped;
	bpf_object__for_each_program(program, skeleton->obj) {
		struct bpf_prog_info info = {};

		if (bpf_program__autoload(program) && turn_of(program) != TURN_SPARE &&
		    (is_tracepoint(program) || program == skeleton->progs.on_do_exit) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info,
					    &(uint32_t){ sizeof(info) }))
			total += info.recursion_misses;
	}
	skipped = total - MIN(total, skeleton->bss->made_up_for);
	return skipped;
}

static int find_inode(uint64_t address, struct real_inode *inode)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	int err;

	/* The helper gives way while another of our threads is mapping something. */
	do
		err = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.find_inode), &run);
	while (!err && (int)run.retval == -EBUSY && !sched_yield());
	*inode = skeleton->bss->found_inode;
	return err ?: (int)run.retval;
}

static void match_own_mapping(const struct mapping_notice *mapping, void *context)
{
	struct real_inode *inode = context;

	if (!inode->device && mapping->start == inode->number)
		*inode = (struct real_inode){ mapping->device, mapping->inode };
}

int kernel_real_inode(int fd, struct real_inode *inode)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	int err;

	if (page == MAP_FAILED)
		return -errno;
	/* /proc showed the real inode until Linux 6.8, and the helper came with 5.17. */
	*inode = (struct real_inode){ .number = (uintptr_t)page };
	err = kernel_has(FEATURE_FIND_VMA) ?
		      find_inode((uintptr_t)page, inode) :
		      procfs_each_mapping(getpid(), match_own_mapping, inode);
	munmap(page, 1);
	return err;
}
