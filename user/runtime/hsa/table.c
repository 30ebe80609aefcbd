// SPDX-License-Identifier: BSD-2-Clause
/* A loader table that the program fetches confirms the plan, corrects it, or completes it. */
#include "runtime/hsa/hsa.h"

static size_t entries_fetched(const struct hsa_call_record *record)
{
	static const size_t by_minor_version[] = { 3, 5, 6, 7 };
	uint16_t minor_version = record->args[2];

	if (hsa_functions[record->head.op].parameters[2].type == PARAMETER_SIZE)
		return record->args[2] / sizeof(uint64_t);
	/* A later table only adds to the end. */
	return by_minor_version[MIN(minor_version, ARRAY_SIZE(by_minor_version) - 1)];
}

static const struct planned_probe *planned(const struct plan *plan, uint16_t op)
{
	for (uint32_t i = 0; i < plan->probe_count; i++)
		if (plan->probes[i].site.op == op && !plan->probes[i].is_return_instruction)
			return &plan->probes[i];
	return NULL;
}

void hsa_check_table(const struct hit *hit)
{
	struct hsa_state *state = hit->state;
	size_t size;
	const uint64_t *table = hit_blob(hit, BLOB_DATA, &size);
	size_t count = MIN(size / sizeof(*table), entries_fetched((const void *)hit->record));

	for (size_t op = 0; op < count; op++) {
		const struct planned_probe *probe = planned(hit->plan, op);
		uint64_t offset = hit_file_offset(hit, table[op]);
		struct site site = { .op = op, .returns = hsa_return_kind(&hsa_functions[op]) };
		struct hsa_layout *layout = (void *)site.params;

		if (!offset || state->refuted & 1 << op ||
		    (probe && (probe->function_offset == offset || probe->located_by < BY_SCAN)))
			continue;
		state->refuted |= 1 << op;
		layout->shape = hsa_shape_of(&hsa_functions[op]);
		layout->shape.is_from_table = true;
		hit_probe(hit, table[op], hsa_functions[op].name, site);
		if (probe)
			loss_admit(
				"probe", (pid_t)hit->record->pid,
				"process %u has %s at file offset %#jx, not %#jx; probing it there from now on (give --locate to miss no call)",
				hit->record->pid, hsa_functions[op].name, (uintmax_t)offset,
				(uintmax_t)probe->function_offset);
	}
}
