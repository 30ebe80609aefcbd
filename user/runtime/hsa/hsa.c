// SPDX-License-Identifier: BSD-2-Clause
/* The HSA loader, and HIP above it: sends each record to the part that makes events of it. */
#include "runtime/hsa/hsa.h"

static void decode_call(const struct hit *hit)
{
	struct hsa_state *state = hit->state;
	uint16_t op = hit->record->op;
	struct event *event;

	if (hsa_functions[op].action == HSA_GET_TABLE) {
		hsa_check_table(hit);
		return;
	}
	/* The probe of the plan is on some other function. */
	if (op < HSA_LOADER_TABLE_ENTRIES && state->refuted & 1 << op &&
	    !((const struct hsa_call_record *)hit->record)->is_from_table)
		return;
	event = hsa_call_event(hit);
	/* Only an error can stand for several. */
	if (hit->record->kind == HSA_RECORD_REFUSAL)
		repeats_note(&state->repeats, hit, &((const struct hip_record *)hit->record)->key,
			     event, "hip.error");
	hsa_emit(hit, event);
	if (hit->record->kind == HSA_RECORD_LOAD)
		hsa_note_load(hit);
}

static void decode(const struct hit *hit)
{
	struct hsa_state *state = hit->state;

	switch (hit->record->kind) {
	case RECORD_BLOB:
		hsa_take_piece(hit);
		break;
	case HSA_RECORD_COPY:
		hsa_copy_object(hit);
		break;
	case HSA_RECORD_CALL:
	case HSA_RECORD_LOAD:
	case HSA_RECORD_REFUSAL:
		decode_call(hit);
		break;
	case HSA_RECORD_UNSEEN_LOAD:
		hsa_note_load(hit);
		break;
	case HSA_RECORD_ADDED:
		hsa_note_added(hit);
		break;
	case HSA_RECORD_HIP_ERROR:
		hsa_report_hip_error(hit);
		break;
	case HSA_RECORD_GPU:
		hsa_note_gpu(hit);
		break;
	case HSA_RECORD_QUEUE:
	case HSA_RECORD_PACKET:
		queues_take_record(&state->queues, hit);
		break;
	case HSA_RECORD_FAULT:
		hsa_report_fault(hit);
		break;
	case HSA_RECORD_CALLBACK:
		hsa_watch_callback(hit);
		break;
	default:
		hsa_note_removed(hit);
		break;
	}
}

static void tick(struct decoder_process *process, void *own, uint64_t time __maybe_unused)
{
	struct hsa_state *state = own;

	hsa_work_off(process, state, false);
	repeats_report(&state->repeats, process);
}

static void depart(const struct hit *hit, enum departure why)
{
	struct hsa_state *state = hit->state;

	if (why == DEPARTURE_EXIT)
		hsa_admit_early_exit(hit);
	hsa_work_off(hit->process, state, true);
	repeats_end(&state->repeats, hit->process);
	hsa_unload_all(hit, why == DEPARTURE_TRACING_ENDS ? NULL : "exit");
	hsa_drop_all_pending(state);
	hsa_drop_partials(state);
	queues_free(&state->queues);
	free(state->gpus.items);
	free(state->refusal);
	/* These go by the pid, which exec keeps. */
	if (why != DEPARTURE_EXEC) {
		free(state->jitdump);
		queues_forget((pid_t)hit->record->pid);
	}
	*state = (struct hsa_state){ .jitdump = why == DEPARTURE_EXEC ? state->jitdump : NULL };
}

static bool can_locate(const char *name)
{
	for (size_t i = 0; i < hsa_function_count; i++)
		if (!strcmp(name, hsa_functions[i].name))
			return i < HSA_LOADER_TABLE_ENTRIES ||
			       hsa_functions[i].action == HSA_DEBUG_BREAK ||
			       (hsa_functions[i].action >= HSA_MEMORY_FAULT &&
				hsa_functions[i].action <= HSA_STATUS_TEXT);
	return false;
}

static bool owns_frame(const struct frame *frame, const struct plan *plan __maybe_unused)
{
	return hsa_is_hip_library(frame->module);
}

extern const struct event_type hsa_event_types[];

const struct runtime hsa_runtime = {
	.name = "hsa",
	.entry_program = "hsa_entry",
	.return_program = "hsa_return",
	.event_types = hsa_event_types,
	.plan = hsa_plan,
	.can_locate = can_locate,
	.scan_existing = hsa_scan_existing,
	.state_size = sizeof(struct hsa_state),
	.decode = decode,
	.tick = tick,
	.depart = depart,
	.describe_thread = hsa_describe_thread,
	.owns_frame = owns_frame,
};
