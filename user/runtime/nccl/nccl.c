// SPDX-License-Identifier: BSD-2-Clause
/*
 * The warnings of NCCL and RCCL. Their logger runs for healthy collectives too, so the probe is in
 * the one branch of it that only warnings take: where it keeps the text for ncclGetLastError().
 */
#include "nccl_records.h"
#include "runtime/repeats.h"

#define PROBE_NAME "WARN"
/* How many instructions set up the call of vsnprintf(), on either side of the buffer's address. */
#define CALL_SETUP_MAX 16
/* NCCL_VERSION_CODE has this form from 2.9 on. */
#define VERSION_CODE_MIN 20900
#define VERSION_CODE_MAX 99999

static void name_product(struct planner *planner)
{
	listing code = scan_function(planner->file, plan_locate(planner, "ncclGetVersion").address);
	const char *soname = elf_dynamic_string(planner->file, DT_SONAME);
	const char *name = soname && strstr(soname, "rccl") ? "RCCL" : "NCCL";

	plan_product(planner, name, NULL);
	vec_for_each(instruction, &code)
		if (instruction->constant >= VERSION_CODE_MIN &&
		    instruction->constant <= VERSION_CODE_MAX)
			snprintf(planner->plan->product, sizeof(planner->plan->product),
				 "%s %u.%u.%u", name, (unsigned int)instruction->constant / 10000,
				 (unsigned int)instruction->constant / 100 % 100,
				 (unsigned int)instruction->constant % 100);
	free(code.items);
}

/* The getter does nothing but return it. */
static uint64_t find_buffer(struct elf_file *file, uint64_t getter)
{
	listing code = scan_function(file, getter);
	uint64_t buffer = 0;

	vec_for_each(instruction, &code) {
		const Elf64_Phdr *segment = elf_segment_at(file, instruction->data);

		if (instruction->kind == INSTRUCTION_ADDRESS && segment && segment->p_flags & PF_W)
			buffer = instruction->data;
	}
	free(code.items);
	return buffer;
}

static bool is_jumped_to(const listing *code, uint64_t address)
{
	vec_for_each(instruction, code)
		if (instruction->target == address)
			return true;
	return false;
}

/* The instruction behind the call that gets the buffer at @use and its size, or 0. */
static uint64_t behind_formatting(const listing *code, size_t use)
{
	size_t end = MIN(code->count - 1, use + CALL_SETUP_MAX);
	bool has_size = false;

	for (size_t i = use - MIN(use, CALL_SETUP_MAX); i < end; i++) {
		uint64_t next = code->items[i + 1].address;

		has_size |= code->items[i].constant == NCCL_MESSAGE_SIZE;
		if (i > use && code->items[i].kind == INSTRUCTION_CALL)
			return has_size && !is_jumped_to(code, next) ? next : 0;
	}
	return 0;
}

static void plan_warnings(struct planner *planner, uint64_t buffer)
{
	address_set users = {};

	planner->params[0] = buffer;
	scan_users(planner->file, buffer, 1, &users);
	vec_for_each(user, &users) {
		listing code = scan_function(planner->file, *user);

		for (size_t i = 0; i < code.count; i++)
			if (code.items[i].data == buffer)
				plan_instruction(planner, PROBE_NAME, 0,
						 behind_formatting(&code, i));
		free(code.items);
	}
	free(users.items);
}

static bool plan(struct planner *planner)
{
	uint64_t getter = plan_locate(planner, "ncclGetLastError").address;
	uint64_t buffer;

	/* A profiler that wraps the first of these has no need of the second. */
	if (!plan_locate(planner, "ncclCommInitRank").address ||
	    !plan_locate(planner, "ncclGetErrorString").address)
		return false;
	name_product(planner);
	buffer = find_buffer(planner->file, getter);
	if (buffer)
		plan_warnings(planner, buffer);
	if (!planner->plan->probe_count)
		plan_missing(
			planner, PROBE_NAME,
			!CAN_SCAN_CODE ?
				"hidden, and code is scanned on x86-64 only; set NCCL_DEBUG=WARN" :
			getter ? "not found in this build; set NCCL_DEBUG=WARN" :
				 "it needs NCCL 2.13 or later; set NCCL_DEBUG=WARN");
	return true;
}

static void decode(const struct hit *hit)
{
	const struct nccl_record *record = (const void *)hit->record;
	struct event *event = hit_event(hit, "nccl.warning");

	value_add_string(&event->fields, "message", hit_text(hit));
	if (!hit_text(hit))
		loss_admit("process", event->pid,
			   "a warning of NCCL in process %d has no text (raise --buffer-size)",
			   event->pid);
	repeats_note(hit->state, hit, &record->key, event, event->type);
	value_add_uint(&event->fields, "count", 1);
	frames_add_stack(event, frames_unwind(hit));
	emit(event);
}

static void tick(struct decoder_process *process, void *state, uint64_t time __maybe_unused)
{
	repeats_report(state, process);
}

static void depart(const struct hit *hit, enum departure why __maybe_unused)
{
	repeats_end(hit->state, hit->process);
}

static const struct metric_type warnings = {
	.name = "nccl_warnings_total",
	.help = "Warnings of NCCL and RCCL.",
};

static const struct event_type event_types[] = {
	{
		.name = "nccl.warning",
		.wording = "{|message|}{ x|count|}{ at |caller|}",
		.level = LEVEL_WARNING,
		.metrics = METRICS(&warnings),
		.is_counted = true,
	},
	{},
};

const struct runtime nccl_runtime = {
	.name = "nccl",
	.event_types = event_types,
	.entry_program = "nccl_entry",
	.plan = plan,
	.state_size = sizeof(struct repeats),
	.decode = decode,
	.tick = tick,
	.depart = depart,
};
