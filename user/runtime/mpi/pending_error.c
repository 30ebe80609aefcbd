// SPDX-License-Identifier: BSD-2-Clause
/*
 * Some errors show that they are fatal only at a second probe, microseconds of the thread's own
 * time later. Their events are held until that record comes, or until the thread has visibly moved
 * on. A time-out would not do: on a crowded node, a thread can wait for seconds between the two.
 */
#include "runtime/mpi/mpi.h"

/* With two, at least one whole tick has passed. */
#define CPU_TICKS_TO_MOVE_ON 2

void mpi_add_pending(struct mpi_state *state, struct event *event)
{
	vec_add(&state->pending)->event = event;
}

static struct event *take(struct mpi_state *state, struct pending_error *pending)
{
	struct event *event = pending->event;

	memmove(pending, pending + 1,
		(state->pending.items + --state->pending.count - pending) * sizeof(*pending));
	return event;
}

struct event *mpi_take_pending(struct mpi_state *state, int tid)
{
	vec_for_each(pending, &state->pending)
		if (pending->event->tid == tid)
			return take(state, pending);
	return NULL;
}

static bool has_moved_on(struct pending_error *pending)
{
	struct task_status status;

	if (!procfs_task_status(pending->event->pid, pending->event->tid, &status) ||
	    status.state == 'S' || status.state == 'Z')
		return true;
	if (!pending->was_looked_at)
		pending->cpu_ticks = status.cpu_ticks;
	pending->was_looked_at = true;
	return status.cpu_ticks >= pending->cpu_ticks + CPU_TICKS_TO_MOVE_ON;
}

void mpi_release_pending(struct mpi_state *state, uint64_t time)
{
	for (size_t i = 0; i < state->pending.count;) {
		struct pending_error *pending = &state->pending.items[i];

		if (!pending->moved_on_at && (time == FOREVER || has_moved_on(pending)))
			pending->moved_on_at = now_ns();
		/* Whatever it sent before it moved on has been decoded by then. */
		if (pending->moved_on_at && pending->moved_on_at < time)
			emit(take(state, pending));
		else
			i++;
	}
}
