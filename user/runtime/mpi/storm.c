// SPDX-License-Identifier: BSD-2-Clause
/* Reports the errors that bpf/storm.h has only counted. */
#include <bpf/bpf.h>

#include "runtime/mpi/mpi.h"
#include "trace/kernel/kernel.h"

/* For this long after it was counted, an error may still turn out to be fatal. */
#define UNDECIDED_TIME (500 * NS_PER_MS)

static char *copy_field(const struct event *event, const char *key)
{
	const char *text = value_string(&event->fields, key);

	return text ? xstring(text) : NULL;
}

void mpi_note_sample(const struct hit *hit, const struct event *event, const struct stack *stack)
{
	const struct mpi_record *record = (const void *)hit->record;
	struct mpi_state *state = hit->state;
	struct known_storm *storm;
	char *details;

	vec_for_each(known, &state->storms)
		if (!memcmp(&known->key, &record->key, sizeof(known->key)))
			return;
	if (!record->key.pid)
		return;
	storm = vec_add(&state->storms);
	storm->key = record->key;
	storm->head = record->head;
	storm->may_turn_fatal = record->outcome == MPI_UNDECIDED;
	/* Under this key, the kernel lumps together all that is beyond its limit. */
	if (!record->key.function)
		return;
	storm->function = copy_field(event, "function");
	storm->class = copy_field(event, "class");
	storm->communicator = copy_field(event, "communicator");
	storm->message = copy_field(event, "message");
	/* MPICH's details and codes differ from one error to the next. */
	details = storm->message ? strstr(storm->message, ", error stack:") : NULL;
	if (details)
		*details = '\0';
	storm->code = record->code;
	storm->has_code = !details && record->code == record->key.code;
	if (stack && stack->caller && stack->caller->address == record->key.call_site &&
	    !record->stack_is_for_name)
		storm->caller = frames_name_place(stack->caller);
}

static struct storm read_counts(const struct known_storm *known)
{
	struct storm counts = {};

	bpf_map_lookup_elem(kernel_map("storms"), &known->key, &counts);
	return counts;
}

static void emit_count(struct decoder_process *process, const struct known_storm *known,
		       const struct storm *counts, uint64_t count)
{
	struct event *event = decoder_process_event(process, &known->head, "mpi.error");
	struct value *fields = &event->fields;

	event->mono_ns = counts->last_time;
	event->tid = (int)counts->last_tid;
	value_add_string(fields, "function", known->function);
	value_add_string(fields, "class", known->class);
	if (known->has_code)
		value_add_int(fields, "code", known->code);
	value_add_string(fields, "message", known->message);
	value_add_string(fields, "communicator",
			 counts->several_objects ? NULL : known->communicator);
	value_add_bool(fields, "fatal", false);
	value_add_uint(fields, "count", count);
	value_add_string(fields, "caller", known->caller);
	emit(event);
}

void mpi_report_counts(struct decoder_process *process, struct mpi_state *state, uint64_t time)
{
	vec_for_each(known, &state->storms) {
		struct storm counts = read_counts(known);
		uint64_t settled = counts.counted;

		if (settled && known->may_turn_fatal && time < counts.last_time + UNDECIDED_TIME)
			settled--;
		if (settled <= known->reported)
			continue;
		emit_count(process, known, &counts, settled - known->reported);
		known->reported = settled;
	}
}

void mpi_uncount(struct mpi_state *state, uint32_t tid)
{
	struct known_storm *latest = NULL;
	uint64_t latest_time = 0;

	vec_for_each(known, &state->storms) {
		struct storm counts = read_counts(known);
		/* Another thread may have counted under the same key since. */
		uint64_t time = counts.last_tid == tid ? counts.last_time : 1;

		if (counts.counted > known->reported && time > latest_time) {
			latest = known;
			latest_time = time;
		}
	}
	if (latest)
		latest->reported++;
}

void mpi_forget_storms(struct mpi_state *state)
{
	vec_for_each(known, &state->storms) {
		bpf_map_delete_elem(kernel_map("storms"), &known->key);
		free(known->function);
		free(known->class);
		free(known->message);
		free(known->communicator);
		free(known->caller);
	}
	free(state->storms.items);
}
