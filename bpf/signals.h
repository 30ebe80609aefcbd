/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What signals are for, and who has sent the one that is to end a process. */
#pragma once

#include "process.h"

/* From the stable <asm/signal.h>. */
enum {
	SIGHUP = 1,
	SIGINT,
	SIGQUIT,
	SIGILL,
	SIGTRAP,
	SIGABRT,
	SIGBUS,
	SIGFPE,
	SIGKILL,
	SIGUSR1,
	SIGSEGV,
	SIGUSR2,
	SIGPIPE,
	SIGALRM,
	SIGTERM,
	SIGXCPU = 24,
	SIGXFSZ,
	SIGVTALRM,
	SIGPROF,
	SIGPWR = 30,
	SIGSYS,
};

#define SIG_DFL 0
#define SIG_IGN 1
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)

#define SIGNAL(name) (1U << SIG##name)
#define CRASH_SIGNALS                                                                           \
	(SIGNAL(ILL) | SIGNAL(TRAP) | SIGNAL(ABRT) | SIGNAL(BUS) | SIGNAL(FPE) | SIGNAL(SEGV) | \
	 SIGNAL(SYS))
/* These ask a process to end, even if it handles them. */
#define KILL_SIGNALS \
	(SIGNAL(HUP) | SIGNAL(INT) | SIGNAL(QUIT) | SIGNAL(KILL) | SIGNAL(TERM) | SIGNAL(XCPU))
/* These end only a process that does not handle them. */
#define OTHER_FATAL_SIGNALS                                                         \
	(SIGNAL(USR1) | SIGNAL(USR2) | SIGNAL(PIPE) | SIGNAL(ALRM) | SIGNAL(XFSZ) | \
	 SIGNAL(VTALRM) | SIGNAL(PROF) | SIGNAL(PWR))

/* How siginfo_t starts. */
struct signal_info {
	__s32 signal, error, code;
	__u64 address;
};

/* By the kernel's id of the target. A launcher's entry has to outlast it, so none is deleted. */
LRU_MAP(__u32, struct sender, TABLE_SIZE) senders __weak SEC(".maps");

static __always_inline bool is_signal_in(__u64 signal, __u32 set)
{
	return signal < 32 && set >> signal & 1;
}

/* Of a signal that the process @kernel_pid has been sent since @task's process began, or NULL. */
static __always_inline struct sender *find_sender(__u32 kernel_pid, struct task_struct *task)
{
	struct sender *sender = bpf_map_lookup_elem(&senders, &kernel_pid);

	return sender && sender->time > BPF_CORE_READ(task, group_leader, start_time) ? sender :
											NULL;
}

/* abort_message.bpf.c. Sends what the abort that is under way has printed. */
int send_abort_message(void);
