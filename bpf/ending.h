/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The evidence of how a process ends. ending.bpf.c takes it. */
#pragma once

#include "signals.h"

#define STATUS_SIGNAL(status) ((status)&0x7f)

enum fault_origin {
	FAULT_FROM_CPU,
	FAULT_RAISED,
};

int is_of_interest(int fails);
int send_handled_fault(__u32 origin);
int send_last_stack(__u32 cause, __u32 signal, __s32 code, __u64 address);

/* Calls nest at most eight deep in BPF, so these are made side by side. */
static __always_inline void send_ending(__u32 cause, __u32 signal, __s32 code, __u64 address)
{
	if (cause != ENDING_HANDLED_KILL) {
		send_handled_fault(FAULT_FROM_CPU);
		send_handled_fault(FAULT_RAISED);
	}
	send_last_stack(cause, signal, code, address);
}
