/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Where each architecture keeps a thread's pointer to its own data. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___threaded {
	struct thread_struct thread;
};

#pragma clang attribute pop

#ifdef __TARGET_ARCH_x86
#define thread_pointer_of(task) \
	BPF_CORE_READ((struct task_struct___threaded *)(task), thread.fsbase)
#else
#define thread_pointer_of(task) \
	BPF_CORE_READ((struct task_struct___threaded *)(task), thread.uw.tp_value)
#endif
