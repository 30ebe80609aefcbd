// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.h"
#include "trace/kernel/uprobe.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static bool present[FEATURE_COUNT];

static int load_empty_program(uint32_t flags, int attach_type)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = flags,
		    .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
			     ARRAY_SIZE(return_zero), &options);
}

static bool test_btf(void)
{
	return !access(BTF_PATH, R_OK);
}

static bool test_uprobes(void)
{
	return uprobe_event_type() >= 0;
}

static bool test_ring_buffer(void)
{
	return libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) > 0;
}

/* A kernel with backported BPF may still be older than this call. */
static bool test_openat2(void)
{
	return syscall(SYS_openat2, -1, "", NULL, 0) && errno == EINVAL;
}

static bool test_sleepable(void)
{
	__auto_close int program = load_empty_program(BPF_F_SLEEPABLE, 0);

	return program >= 0;
}

static bool test_cookies(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) > 0;
}

static bool test_find_vma(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_find_vma, NULL) > 0;
}

static bool test_task_registers(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_task_pt_regs, NULL) > 0;
}

/* The tracepoint got a type of its own when it was moved ahead of freeing the memory. */
static bool test_memory_at_exit(void)
{
	static const char type[] = "trace_event_raw_sched_process_exit";
	__auto_close int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
	struct stat status = {};
	void *types = fstat(fd, &status) ?
			      MAP_FAILED :
			      mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	bool found;

	/* A kernel that cannot map the file is older than that. */
	if (types == MAP_FAILED)
		return false;
	found = memmem(types, status.st_size, type, sizeof(type));
	munmap(types, status.st_size);
	return found;
}

static bool test_exit_stacks(void)
{
	return present[FEATURE_MEMORY_AT_EXIT] ||
	       !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

/* Only a kernel that knows these links gets as far as objecting to a folder. */
static bool test_multi_links(void)
{
	__auto_close int program = load_empty_program(0, ATTACH_UPROBE_MULTI);
	struct uprobe_request request = { program, "/", 0, false, 1, &(uint64_t){ 0 }, NULL };

	return uprobe_attach_many(&request) == -EBADF;
}

#ifdef __x86_64__
#define SYSCALL_URETPROBE 335

/*
 * Since Linux 6.11 a return probe makes a system call, and for some releases seccomp filters saw
 * it. Called by anyone else it raises SIGILL, so a child can find out without a probe.
 */
static bool uretprobe_call_gets_through(bool filtered)
{
	int status = 0;
	pid_t child = fork();

	if (!child) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

		signal(SIGILL, _exit);
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0);
		/* Sanitizers need these to run a handler, and to exit. */
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sigaltstack), 0);
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 0);
		seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(madvise), 0);
		if (!filtered || !seccomp_load(filter))
			syscall(SYSCALL_URETPROBE);
		_exit(0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == W_EXITCODE(SIGILL, 0);
}

static bool types_lack_uretprobe_call(void)
{
	static const char name[] = "_sys_uretprobe";
	struct buf types = {};
	bool lacks = !buf_read_file(&types, AT_FDCWD, BTF_PATH) &&
		     !memmem(types.data, types.size, name, sizeof(name));

	buf_free(&types);
	return lacks;
}

/*
 * If we are under a filter ourselves, as in a service, both trials fail alike on a kernel without
 * the call and on one that filters it. Only the kernel's types tell those two apart.
 */
static bool test_safe_returns(void)
{
	return uretprobe_call_gets_through(true) ||
	       (!uretprobe_call_gets_through(false) && types_lack_uretprobe_call());
}
#else
static bool test_safe_returns(void)
{
	return true;
}
#endif

const struct feature_info features[FEATURE_COUNT] = {
	[FEATURE_BTF] = { "BTF", NEEDED_TO_RUN, false,
			  "/sys/kernel/btf/vmlinux is missing; mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF",
			  test_btf },
	[FEATURE_UPROBES] = { "uprobes", NEEDED_TO_RUN, false,
			      "/sys/bus/event_source/devices/uprobe is missing; mount /sys, or boot a kernel built with CONFIG_UPROBE_EVENTS",
			      test_uprobes },
	[FEATURE_RING_BUFFER] = { "ring buffer", NEEDED_TO_RUN, true, "boot Linux 5.10 or later",
				  test_ring_buffer },
	[FEATURE_OPENAT2] = { "openat2", NEEDED_TO_RUN, false,
			      "a user's paths cannot be opened safely; boot Linux 5.6 or later, and allow it in a container's seccomp profile",
			      test_openat2 },
	[FEATURE_SLEEPABLE] = { "sleepable probes", NEEDED_FOR_ALL_EVENTS, true,
				"names and code objects on pages that the program has not touched cannot be read at the probe; Linux 6.0 can",
				test_sleepable },
	[FEATURE_SAFE_RETURNS] = { "return probes under seccomp", NEEDED_FOR_ALL_EVENTS, false,
				   "a return probe could kill a sandboxed program, so calls have no results or durations; Linux 6.12.14 and 6.14 mend that",
				   test_safe_returns },
	[FEATURE_COOKIES] = { "attach cookies", NOT_NEEDED, true,
			      "each probe hit costs a little more; Linux 5.15 has them",
			      test_cookies },
	[FEATURE_MULTI_LINKS] = { "multi-probe links", NOT_NEEDED, true,
				  "stopping takes up to 0.1 s a probe; Linux 6.6 has them",
				  test_multi_links },
	[FEATURE_FIND_VMA] = { "bpf_find_vma", NOT_NEEDED, true,
			       "/proc tells libraries on overlayfs apart instead; Linux 5.17 has it",
			       test_find_vma },
	[FEATURE_TASK_REGISTERS] = { "bpf_task_pt_regs", NOT_NEEDED, true,
				     "a kernel stack is taken to have its usual size; Linux 5.15 has it",
				     test_task_registers },
	[FEATURE_MEMORY_AT_EXIT] = { "early exit tracepoint", NOT_NEEDED, false,
				     "a kprobe takes the stacks of exits instead; Linux 6.16 has it",
				     test_memory_at_exit },
	[FEATURE_EXIT_STACKS] = { "stacks at exit", NEEDED_FOR_ALL_EVENTS, false,
				  "an exit has no stack, and a rank that exits before it maps MPI is not noticed; boot a kernel built with CONFIG_KPROBE_EVENTS, or Linux 6.16",
				  test_exit_stacks },
};

int features_detect(void)
{
	__auto_close int program = -1;

	/* Before Linux 5.11, BPF maps count as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	program = load_empty_program(0, 0);
	for (int i = 0; i < FEATURE_COUNT; i++)
		present[i] = (program >= 0 || !features[i].takes_root) && features[i].test();
	return MIN(program, 0);
}

bool kernel_has(enum feature feature)
{
	return present[feature];
}
