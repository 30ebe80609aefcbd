// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Takes the evidence of a crash, a kill or an exit, while the process still has its memory. */
#include "ending.h"
#include "registers.h"

/* Handlers pass an abort on by raising it again. Within this time, the first one is kept. */
#define FIRST_RAISE_HOLDS (5000 * NS_PER_MS)

struct fault_key {
	__u32 kernel_tid, origin;
};

struct fault {
	struct pt_regs registers;
	struct signal_info info;
	__u64 time;
	bool is_repeated;
};

/*
 * Each thread's latest faults that went to a handler. A JVM recovers from thousands, so only the
 * registers are kept. If the thread ends inside the handler, the stack above them is still there.
 */
LRU_MAP(struct fault_key, struct fault, TABLE_SIZE / 2) faults SEC(".maps");

/*
 * Whether the current process is known to map a runtime. One that @fails is also of interest if it
 * may be a rank that has not got that far. The collector drops those that turn out to be neither.
 */
__noinline int is_of_interest(int fails)
{
	__u32 pid;

	if (stopped)
		return false;
	if (!current_process()) {
		pid = traced_pid();
		if (!pid || !(bpf_map_lookup_elem(&followed, &pid) ||
			      (fails && (!settings.all_processes ||
					 is_launcher(parent_of(current_task()))))))
			return false;
	}
	return !settings.cgroup || current_cgroup_is_traced();
}

static __always_inline struct fault *find_fault(__u32 origin)
{
	struct fault *fault = bpf_map_lookup_elem(
		&faults, &(struct fault_key){ bpf_get_current_pid_tgid(), origin });

	return fault && fault->time > BPF_CORE_READ(current_task(), start_time) ? fault : NULL;
}

static __always_inline void save_fault(const struct signal_info *info)
{
	static const struct fault none;
	struct fault_key key = { bpf_get_current_pid_tgid(),
				 info->code > 0 ? FAULT_FROM_CPU : FAULT_RAISED };
	struct fault *fault = find_fault(key.origin);
	__u64 now = bpf_ktime_get_ns();
	bool is_repeated = fault;

	if (fault && key.origin == FAULT_RAISED && now - fault->time < FIRST_RAISE_HOLDS)
		return;
	if (!fault && !bpf_map_update_elem(&faults, &key, &none, BPF_ANY))
		fault = bpf_map_lookup_elem(&faults, &key);
	if (!fault)
		return;
	read_registers(&fault->registers, current_task());
	fault->info = *info;
	fault->time = now;
	fault->is_repeated = is_repeated;
}

static __always_inline struct ending_record *new_ending(struct thread *thread, __u8 cause)
{
	struct ending_record *record =
		new_record(thread, struct ending_record,
			   cause <= ENDING_FATAL_FAULT ? RECORD_FAULT : RECORD_ENDING);

	record->cause = cause;
	record->ip = thread->ip;
	record->sp = thread->sp;
	return record;
}

__noinline int send_handled_fault(__u32 origin)
{
	struct fault *fault = find_fault(origin);
	struct thread *thread = fault ? begin_capture() : NULL;
	struct ending_record *record;

	if (!thread || !fault)
		return 0;
	thread->head.time = fault->time;
	send_stack_at(thread, &fault->registers);
	if (fault->info.signal == SIGABRT)
		send_abort_message();
	record = new_ending(thread, ENDING_HANDLED_FAULT);
	record->signal = fault->info.signal;
	record->code = fault->info.code;
	record->address = fault->info.address;
	record->is_repeated = fault->is_repeated;
	send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
	return 0;
}

__noinline int send_last_stack(__u32 cause, __u32 signal, __s32 code, __u64 address)
{
	struct sender *sender = find_sender(current_kernel_pid(), current_task());
	bool may_be_clean = cause == ENDING_EXIT && !code;
	struct thread *thread = begin_capture();
	struct ending_record *record;
	int woken;

	if (!thread)
		return 0;
	/* A node's ranks end together, and their idle threads must not crowd out the others. */
	if (may_be_clean || (cause >= ENDING_KILL && thread->head.tid != thread->head.pid))
		thread->share = may_be_clean ? SHARE_BULK : SHARE_CALLS;
	send_stack_at(thread, &thread->registers);
	if (cause == ENDING_FATAL_FAULT && signal == SIGABRT)
		send_abort_message();
	record = new_ending(thread, cause);
	record->signal = signal;
	record->code = code;
	record->address = address;
	record->is_sender = sender && sender->tid == thread->head.tid;
	woken = was_woken(&thread->registers);
	record->state = woken < 0 ? THREAD_UNKNOWN : woken ? THREAD_SLEEPING : THREAD_RUNNING;
	/* The collector misses this one only if it finds that the exit was not clean after all. */
	if (may_be_clean)
		return try_send(record, sizeof(*record), SHARE_BULK, CAN_WAIT);
	return send(record, sizeof(*record), SHARE_ALL, CAN_WAIT);
}

/* Whatever ends a process, each of its other threads is delivered a SIGKILL. */
static __always_inline void on_group_exit(struct sender *sender)
{
	__u32 status = BPF_CORE_READ(current_task(), signal, group_exit_code),
	      signal = STATUS_SIGNAL(status);

	if (!status || !is_of_interest(true))
		return;
	if (sender || (signal && !is_signal_in(signal, CRASH_SIGNALS)))
		send_ending(ENDING_KILL, signal, 0, 0);
	else if (find_fault(FAULT_FROM_CPU) || find_fault(FAULT_RAISED))
		send_ending(ENDING_TAKEN_ALONG, signal, 0, 0);
}

/* This runs before any handler, and so sees the registers of the fault itself. */
SEC("raw_tp/signal_deliver")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	__u64 signal = (__u32)context->args[0], handler;
	struct signal_info info = {};
	struct sender *sender;
	bool is_crash;

	if (!is_signal_in(signal, CRASH_SIGNALS | KILL_SIGNALS | OTHER_FATAL_SIGNALS))
		return 0;
	handler = (__u64)BPF_CORE_READ((struct k_sigaction *)context->args[2], sa.sa_handler);
	if (handler == SIG_IGN || (handler != SIG_DFL && is_signal_in(signal, OTHER_FATAL_SIGNALS)))
		return 0;
	sender = find_sender(current_kernel_pid(), current_task());
	if (signal == SIGKILL) {
		on_group_exit(sender);
		return 0;
	}
	bpf_probe_read_kernel(&info, sizeof(info), (void *)context->args[1]);
	is_crash = is_signal_in(signal, CRASH_SIGNALS) &&
		   (info.code > 0 || !sender || sender->signal != signal);
	if (handler == SIG_DFL) {
		if (is_of_interest(true))
			send_ending(is_crash ? ENDING_FATAL_FAULT : ENDING_KILL, signal, info.code,
				    info.address);
	} else if (is_crash) {
		if (is_of_interest(true))
			save_fault(&info);
	} else if (sender && !sender->has_stack) {
		sender->has_stack = true;
		if (is_of_interest(false))
			send_ending(ENDING_HANDLED_KILL, signal, 0, 0);
	}
	return 0;
}
