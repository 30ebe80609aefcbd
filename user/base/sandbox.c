// SPDX-License-Identifier: BSD-2-Clause
#include "base/sandbox.h"

#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MEMORY_MAX (4 * GIB)

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#ifdef __SANITIZE_THREAD__
#define sanitizer_options __tsan_default_options
#else
#define sanitizer_options __asan_default_options
#endif

/* A forged count can ask a parser for any amount. Without a sanitizer, that just fails. */
const char *sanitizer_options(void);
const char *sanitizer_options(void)
{
	return "allocator_may_return_null=1";
}
#else
#define SANITIZED false
#endif

static const int allowed_calls[] = {
	SCMP_SYS(read),		SCMP_SYS(pread64),
	SCMP_SYS(write),	SCMP_SYS(pwrite64),
	SCMP_SYS(lseek),	SCMP_SYS(close),
	SCMP_SYS(fstat),	SCMP_SYS(recvmsg),
	SCMP_SYS(recvfrom),	SCMP_SYS(sendmsg),
	SCMP_SYS(sendto),	SCMP_SYS(mmap),
	SCMP_SYS(munmap),	SCMP_SYS(mremap),
	SCMP_SYS(brk),		SCMP_SYS(madvise),
	SCMP_SYS(futex),	SCMP_SYS(exit_group),
	SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigtimedwait),
	SCMP_SYS(sigaltstack),	SCMP_SYS(restart_syscall),
};

static int allow_if(scmp_filter_ctx filter, int call, unsigned int argument, uint64_t value)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
				SCMP_CMP(argument, SCMP_CMP_EQ, value, 0));
}

static int restrict_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int err = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(allowed_calls) && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	/* glibc's fstat(), and libelf's check that a descriptor is open. */
	err = err ?: allow_if(filter, SCMP_SYS(newfstatat), 3, AT_EMPTY_PATH);
	err = err ?: allow_if(filter, SCMP_SYS(fcntl), 1, F_GETFD);
	err = err ?: seccomp_load(filter);
	seccomp_release(filter);
	return err;
}

/* Makes all permitted capabilities effective, or gives all up for good. */
static int set_capabilities(bool keep)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	if (keep && syscall(SYS_capget, &header, sets))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		sets[i].effective = sets[i].permitted;
	return (int)syscall(SYS_capset, &header, sets);
}

/*
 * The capabilities are kept until we are no longer dumpable, so that the user can never attach a
 * debugger. These are bare system calls, as libc's would signal threads that a clone does not have.
 */
int sandbox_become(const struct rights *user, const struct rights *reader, int user_namespace)
{
	if (prctl(PR_SET_KEEPCAPS, 1) ||
	    syscall(SYS_setgroups, user->groups.count, user->groups.items) ||
	    syscall(SYS_setresgid, user->gid, user->gid, user->gid) ||
	    syscall(SYS_setresuid, user->uid, user->uid, user->uid) || set_capabilities(true))
		return -errno;
	syscall(SYS_setfsgid, reader->gid);
	syscall(SYS_setfsuid, reader->uid);
	if (prctl(PR_SET_DUMPABLE, 0) ||
	    (user_namespace >= 0 && setns(user_namespace, CLONE_NEWUSER)) ||
	    prctl(PR_SET_DUMPABLE, 0) || set_capabilities(false))
		return -errno;
	return 0;
}

int sandbox_enter(const char *name)
{
	return sandbox_enter_reading_as(name, &(struct rights){ .uid = NOBODY, .gid = NOBODY });
}

int sandbox_enter_reading_as(const char *name, const struct rights *reader)
{
	const struct rlimit memory = { MEMORY_MAX, MEMORY_MAX }, none = { 0, 0 };
	const struct rights nobody = { .uid = NOBODY, .gid = NOBODY };
	__auto_close int null = open("/dev/null", O_RDWR);

	if (null < 0 || chdir("/") || setrlimit(RLIMIT_CORE, &none))
		return -errno;
	/* A sanitizer reserves terabytes, and reports on standard error. */
	if (!SANITIZED && setrlimit(RLIMIT_DATA, &memory))
		return -errno;
	if (!geteuid() && sandbox_become(&nobody, reader, -1))
		return -errno;
	for (int fd = 0; fd <= (SANITIZED ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(null, fd);
	prctl(PR_SET_NAME, name);
	/* Ends a hang that the collector did not live to end. A change of user would clear it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return prctl(PR_SET_DUMPABLE, 0) ? -errno : restrict_calls();
}
