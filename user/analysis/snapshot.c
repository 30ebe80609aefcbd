// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/snapshot.h"

#include "event/meaning.h"
#include "event/wording.h"

#define MAX_FRAMES 256
#define MAX_THREADS 4096

static const char *stored(struct stack_store *store, const char *text)
{
	const struct row *row;

	store->texts.quota = &store->text_quota;
	row = text ? table_get(&store->texts, &(struct key){ .texts = { text } }, sizeof(*row)) :
		     NULL;
	return row ? row->key.texts[0] : NULL;
}

/* Past the quota, a stack ends at the last frame that is stored. */
static bool push(struct stack_store *store, const struct stack_node **top, struct stack_node node)
{
	struct stack_node *found;

	node.row.key.numbers[0] = (uintptr_t)*top;
	node.row.key.numbers[1] = node.position << 2 | node.is_internal << 1 | node.is_idle;
	store->nodes.quota = &store->node_quota;
	found = table_get(&store->nodes, &node.row.key, sizeof(*found));
	if (!found)
		return false;
	node.row = found->row;
	node.outer = *top;
	*found = node;
	*top = found;
	return true;
}

static struct stack_node node_of(const struct value *frame, bool is_idle)
{
	const char *file = value_int(frame, "line", 0) ? value_string(frame, "file") : NULL;
	bool is_internal = value_bool(frame, "internal");

	/* Ranks that poll are at any instruction of the library, and should still be merged. */
	return (struct stack_node){
		.row.key.texts = { value_string(frame, "symbol"), file,
				   file ? NULL : value_string(frame, "module"),
				   value_string(frame, "language") },
		.position = file	? value_int(frame, "line", 0) :
			    is_internal ? 0 :
					  value_int(frame, "offset", 0),
		.is_internal = is_internal,
		.is_idle = is_idle,
	};
}

/* Libraries start threads that wait for work, in code that has no lines. */
static bool is_idle_helper(const struct event *event)
{
	const char *state = event_text(event, "state") ?: "";

	if (event->tid == event->pid || event_text(event, "function") || !strcmp(state, "io"))
		return false;
	value_for_each(frame, value_get(&event->fields, "stack"))
		if (!value_bool(frame, "internal") &&
		    (value_get(frame, "file") || !strcmp(state, "running") ||
		     !strstr(value_string(frame, "module") ?: ".so", ".so")))
			return false;
	return true;
}

static const struct stack_node *store_stack(struct stack_store *store, const struct event *event)
{
	const char *function = event_text(event, "function");
	const struct value *frames[MAX_FRAMES];
	const struct stack_node *top = NULL;
	bool is_idle = is_idle_helper(event);
	size_t count = 0, internal = 0;

	value_for_each(frame, value_get(&event->fields, "stack")) {
		if (count == MAX_FRAMES)
			break;
		internal += internal == count && value_bool(frame, "internal");
		frames[count++] = frame;
	}
	/* A tail call may have hidden the runtime's function, so it gets a frame of its own. */
	for (size_t i = count;; i--) {
		if (i == internal && function &&
		    !push(store, &top, (struct stack_node){ .row.key.texts = { function } }))
			return top;
		if (!i || !push(store, &top, node_of(frames[i - 1], is_idle)))
			return top;
	}
}

static bool begins_anew(const struct snapshot *snapshot, const char *trigger, int tid)
{
	vec_for_each(thread, &snapshot->threads)
		if (thread->tid == tid)
			return true;
	return trigger != snapshot->trigger || !snapshot->threads.count;
}

static int rank_in(const struct value *value)
{
	bool is_number = value && (value->kind == VALUE_INT || value->kind == VALUE_UINT);

	return is_number && value->number <= INT32_MAX ? (int)value->number : RANK_UNKNOWN;
}

static void set_place(struct snapshot *snapshot, struct stack_store *store,
		      const struct event *event)
{
	const struct whereabouts before = snapshot->place;
	struct whereabouts *place = &snapshot->place;

	*place = (struct whereabouts){
		.function = stored(store, event_text(event, "function")),
		.caller = stored(store, event_text(event, "caller")),
		.state = stored(store, event_text(event, "state")),
		.missing = stored(store, event_text(event, "missing")),
		.communicator = stored(store, event_text(event, "communicator")),
		.tag = value_int(&event->fields, "tag", NO_TAG),
		.peer = rank_in(value_get(&event->fields, "peer")),
		.local_peer = rank_in(value_get(&event->fields, "peer_in_communicator")),
	};
	/* A dying process cannot be asked whom it waits for, and the kill may have woken it. */
	if (snapshot->priority < 0 && before.function == place->function &&
	    before.caller == place->caller && place->peer == RANK_UNKNOWN &&
	    (before.function || (before.caller && !strcmp(snapshot->trigger ?: "", "kill")))) {
		*place = before;
		return;
	}
	snapshot->peers.count = 0;
	value_for_each(peer, value_get(&event->fields, "peers"))
		ranks_add(&snapshot->peers, rank_in(peer));
}

void snapshot_add(struct snapshot *snapshot, struct stack_store *store, const struct event *event,
		  int mpi_tid, uint64_t last_progress)
{
	const char *trigger = stored(store, event_text(event, "trigger") ?: "request");
	int priority = 4 * is_mpi_function(event_text(event, "function")) +
		       2 * (event->tid == mpi_tid) + (event->tid == event->pid);
	struct buf kernels = {};

	if (begins_anew(snapshot, trigger, event->tid)) {
		/* The stack of a kill comes with the exit, which may be long after it was taken. */
		if (strcmp(snapshot->trigger ?: "", "stall") != 0 ||
		    (snapshot->time < last_progress && last_progress < event_time(event)))
			snapshot->place = NOWHERE;
		snapshot->time = event_time(event);
		snapshot->trigger = trigger;
		snapshot->in_flight = NULL;
		snapshot->threads.count = 0;
		snapshot->priority = -1;
	}
	if (priority > MAX(snapshot->priority, 0)) {
		set_place(snapshot, store, event);
		snapshot->priority = priority;
	}
	wording_put_fields(&kernels, &event->fields, "{|in_flight|}");
	if (kernels.size)
		snapshot->in_flight = stored(store, buf_string(&kernels));
	buf_free(&kernels);
	if (snapshot->threads.count < MAX_THREADS)
		*vec_add(&snapshot->threads) =
			(struct thread_stack){ store_stack(store, event), event->tid };
}

void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->threads.items);
	free(snapshot->peers.items);
}

void stack_store_free(struct stack_store *store)
{
	table_clear(&store->nodes);
	table_clear(&store->texts);
}
