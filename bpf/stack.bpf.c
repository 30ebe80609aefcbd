// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/* Sends a thread's registers and the top of its stack. */
#include "stack.h"

static __always_inline void save_displaced_returns(struct registers *saved)
{
	struct task_struct *task = current_task();
	struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);
	/* Some kernels still list the return that is being probed. */
	__u64 lowest = saved->sp + (saved->callee ? 1 : 0);

	if (!pending)
		return;
	saved->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	for (int i = 0; i < DISPLACED_MAX && pending; i++) {
		/* A tail call shares its caller's return address. The collector skips the zeros. */
		if (BPF_CORE_READ(pending, stack) >= lowest && !BPF_CORE_READ(pending, chained))
			saved->displaced[i] = BPF_CORE_READ(pending, orig_ret_vaddr);
		pending = BPF_CORE_READ(pending, next);
	}
}

__noinline int send_c_stack(void)
{
	__u64 thread_pointer = thread_pointer_of(current_task());
	__u64 main_stack_end = BPF_CORE_READ(current_task(), mm, start_stack);
	struct thread *thread = current_thread();
	__u64 size = settings.stack_size;

	if (!thread)
		return 0;
	save_displaced_returns((void *)thread->scratch);
	send_scratch(BLOB_REGISTERS, 0, sizeof(struct registers));
	/* Beyond it lies the environment. */
	if (main_stack_end - thread->sp < size)
		size = main_stack_end - thread->sp;
	/* Another thread's stack ends where its own data begins. */
	if (thread_pointer - thread->sp < size)
		size = thread_pointer - thread->sp;
	/* A page that was never written holds no return address. */
	return send_resident_memory(BLOB_STACK, thread->sp, 0, size);
}
