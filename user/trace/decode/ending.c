// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/ending.h"

#include <signal.h>
#include <sys/wait.h>

#include "event/loss.h"
#include "event/meaning.h"
#include "trace/decode/crash.h"
#include "trace/decode/emit.h"
#include "trace/decode/sender.h"
#include "trace/decode/snapshot.h"
#include "trace/kernel/features.h"
#include "trace/kernel/kernel.h"

/* A handler that recovers from a fault has returned by then. */
#define RECOVERY_TIME (100 * NS_PER_MS)
/* For this long, where a thread was when it handled a signal says more than where its handler is.
 */
#define HANDLER_TIME (60 * NS_PER_S)
/* How long Python may take from an uncaught exception to its exit, if it has called no runtime. */
#define PYTHON_EXIT_TIME NS_PER_S

/* A fault that went to a handler, which the thread may or may not have left again. */
struct handled_fault {
	uint64_t ip, sp;
	bool is_repeated;
	struct event *crash;
	struct handled_fault *cause; /* the fault whose handler has raised this one */
	struct handled_fault *next;
};

/* Whose stack stands for the whole process. The later ones win. */
enum claim {
	CLAIM_NONE,
	CLAIM_ANY_THREAD,
	CLAIM_MAIN_THREAD,
	CLAIM_SENDER,
	CLAIM_EXIT,
};

struct ending {
	struct handled_fault *faults;
	struct event *crash;
	struct event *handled_kill;
	struct event *last_stack; /* only its stack */
	enum claim claim;
	uint64_t began_at; /* when a thread exited or crashed, or else 0 */
};

static bool wants_stacks(void)
{
	return kernel_settings()->stacks != STACKS_NONE;
}

static bool was_interrupted_at(const struct frame *frame, const struct handled_fault *fault)
{
	return frame->address == fault->ip && frame->interrupted_sp == fault->sp;
}

/* A handler that has returned leaves the thread at the fault again, where only a crash counts. */
static bool is_in_handler(const struct hit *hit, const struct stack *stack,
			  const struct handled_fault *fault)
{
	const struct ending_record *record = (const void *)hit->record;
	bool is_fault = record->head.kind == RECORD_FAULT;

	if (fault->crash->tid != (int)record->head.tid)
		return false;
	if (record->ip == fault->ip && record->sp == fault->sp)
		return is_fault || !fault->is_repeated;
	/* A kill may strike a program that lives by handling faults just as it handles one. */
	if (record->cause >= ENDING_KILL && fault->is_repeated &&
	    record->head.time < fault->crash->mono_ns + RECOVERY_TIME)
		return false;
	for (size_t i = 0; stack && i < stack->frames.count; i++)
		if (was_interrupted_at(&stack->frames.items[i], fault))
			return true;
	return false;
}

/* The first fault that has led to this stack, or NULL. */
static struct handled_fault *find_cause(const struct hit *hit, const struct stack *stack)
{
	struct handled_fault *first = NULL;

	for (struct handled_fault *fault = hit->process->ending->faults; fault; fault = fault->next)
		if (fault->crash && is_in_handler(hit, stack, fault))
			first = fault->cause ?: fault;
	return first;
}

static struct event *new_crash(const struct hit *hit, const struct stack *stack)
{
	struct event *crash = crash_event(hit, stack);

	if (wants_stacks())
		frames_add_stack(crash, stack);
	return crash;
}

static void note_handled_fault(const struct hit *hit, const struct stack *stack)
{
	const struct ending_record *record = (const void *)hit->record;
	struct ending *ending = hit->process->ending;
	struct handled_fault fault = { record->ip,
				       record->sp,
				       record->is_repeated,
				       new_crash(hit, stack),
				       find_cause(hit, stack),
				       ending->faults };

	ending->faults = xcopy(&fault, sizeof(fault));
}

/* Of several threads that crash together, the first counts. */
static void note_crash(struct ending *ending, struct event *crash)
{
	if (!crash || (ending->crash && ending->crash->mono_ns <= crash->mono_ns)) {
		event_free(crash);
		return;
	}
	event_free(ending->crash);
	ending->crash = crash;
}

static void offer_stack(struct ending *ending, const struct stack *stack, enum claim claim)
{
	if (!stack || claim <= ending->claim || !wants_stacks())
		return;
	event_free(ending->last_stack);
	ending->last_stack = event_new("process.exit");
	frames_add_stack(ending->last_stack, stack);
	ending->claim = claim;
}

static void note_kill(const struct hit *hit, const struct stack *stack)
{
	const struct ending_record *record = (const void *)hit->record;
	struct ending *ending = hit->process->ending;
	struct event *earlier = ending->handled_kill, *event;

	offer_stack(ending, stack,
		    record->is_sender			 ? CLAIM_SENDER :
		    record->head.tid == record->head.pid ? CLAIM_MAIN_THREAD :
							   CLAIM_ANY_THREAD);
	if (!wants_stacks() || (earlier && earlier->tid == (int)record->head.tid &&
				record->head.time < earlier->mono_ns + HANDLER_TIME))
		return;
	event = snapshot_event(hit, stack, TRIGGER_KILL, record->state);
	if (earlier && (record->cause == ENDING_HANDLED_KILL || earlier->tid == event->tid)) {
		event_free(earlier);
		ending->handled_kill = NULL;
	}
	if (record->cause == ENDING_HANDLED_KILL)
		ending->handled_kill = event;
	else
		emit(event);
}

static bool is_unfinished(struct decoder_process *process, const struct record *record)
{
	uint32_t mapped = decoder_process_runtimes(process, record->time);
	struct hit hit = { record, .process = process };

	for (int i = 0; runtimes[i]; i++) {
		if (!(mapped & 1 << i) || !runtimes[i]->is_unfinished)
			continue;
		hit.state = decoder_process_state(process, i);
		if (runtimes[i]->is_unfinished(&hit))
			return true;
	}
	return false;
}

void ending_decode(const struct hit *hit)
{
	const struct ending_record *record = (const void *)hit->record;
	struct ending *ending = hit->process->ending =
		hit->process->ending ?: xzalloc(sizeof(*ending));
	struct handled_fault *cause;
	const struct stack *stack;

	if (record->cause == ENDING_EXIT && !record->code && !ending->faults &&
	    !is_unfinished(hit->process, hit->record))
		return;
	stack = frames_unwind(hit);
	if (record->cause == ENDING_HANDLED_FAULT) {
		note_handled_fault(hit, stack);
		return;
	}
	cause = find_cause(hit, stack);
	if (cause) {
		note_crash(ending, cause->crash);
		cause->crash = NULL;
	} else if (record->cause == ENDING_FATAL_FAULT) {
		note_crash(ending, new_crash(hit, stack));
	} else if (record->cause == ENDING_KILL || record->cause == ENDING_HANDLED_KILL) {
		note_kill(hit, stack);
	}
	if (record->cause == ENDING_EXIT)
		offer_stack(ending, stack, CLAIM_EXIT);
	if (record->cause <= ENDING_EXIT)
		ending->began_at = ending->began_at ?: record->head.time;
}

/* Returns whether there is one. */
static bool copy_stack(struct event *to, const struct event *from)
{
	static const char *const keys[] = { "caller", "stack", "stack_truncated" };

	for (size_t i = 0; from && i < ARRAY_SIZE(keys); i++)
		value_add_copy(&to->fields, keys[i], value_get(&from->fields, keys[i]));
	return value_get(&to->fields, "stack");
}

/* A crash is an event of its own, and the end that a launcher brings about is no failure. */
static bool is_own_failure(const struct ending *ending, const struct event *exit)
{
	const char *role = value_string(value_get(&exit->fields, "sender"), "role") ?: "";

	return !ending->crash && !value_get(&exit->fields, "launcher_signal") &&
	       strcmp(role, "launcher") != 0 && strcmp(role, "scheduler") != 0;
}

/* Python gets its probes only after it has mapped a runtime, and may raise in between. */
static bool may_have_raised_unseen(const struct decoder_process *process,
				   const struct exit_record *record)
{
	LOCK_PROCESSES();
	uint64_t probed_at = process->traced->interpreter_probed_at;

	if (record->status != W_EXITCODE(1, 0) || process->has_no_runtime ||
	    process->runtimes_hit & runtimes_of_interpreters())
		return false;
	if (probed_at)
		return probed_at > process->first_hit_at &&
		       probed_at + PYTHON_EXIT_TIME > record->head.time;
	vec_for_each(mapping, &process->traced->mappings)
		if (mapping_is_live(mapping, record->head.time) &&
		    strstr(basename(mapping->file->path), "python"))
			return true;
	return false;
}

void ending_exit(struct decoder_process *process, const struct exit_record *record)
{
	struct ending *ending = process->ending = process->ending ?: xzalloc(sizeof(*ending));
	struct event *event = decoder_process_event(process, &record->head, "process.exit");
	bool is_clean = !record->status && !ending->crash && !is_unfinished(process, &record->head);
	int status = (int)record->status;

	decoder_process_depart(process, &record->head, DEPARTURE_EXIT);
	if (WIFSIGNALED(status))
		value_add_int(&event->fields, "signal", WTERMSIG(status));
	else
		value_add_int(&event->fields, "exit_code", WEXITSTATUS(status));
	sender_describe(&event->fields, record,
			ending->crash ? ending->crash->mono_ns : ending->began_at);
	if (!is_clean && is_own_failure(ending, event))
		event_mark_failed(event);
	if (process->has_no_runtime)
		value_add_bool(&event->fields, "no_runtime", true);
	if (!is_clean && !copy_stack(event, ending->crash ?: ending->last_stack) &&
	    wants_stacks() && kernel_has(FEATURE_EXIT_STACKS))
		loss_admit(
			"stack", event->pid,
			"process %d has ended without leaving its stack: it was too quick, or the ring buffer was full",
			event->pid);
	if (may_have_raised_unseen(process, record))
		loss_admit(
			"probe", event->pid,
			"process %d may have raised an exception before its Python had probes (see its output)",
			event->pid);
	if (ending->handled_kill && !is_clean && value_get(&event->fields, "sender")) {
		emit(ending->handled_kill);
		ending->handled_kill = NULL;
	}
	if (ending->crash)
		emit(ending->crash);
	ending->crash = NULL;
	emit(event);
}

void ending_free(struct ending *ending)
{
	if (!ending)
		return;
	for (struct handled_fault *fault = ending->faults, *next; fault; fault = next) {
		next = fault->next;
		event_free(fault->crash);
		free(fault);
	}
	event_free(ending->crash);
	event_free(ending->handled_kill);
	event_free(ending->last_stack);
	free(ending);
}
