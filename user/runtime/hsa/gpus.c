// SPDX-License-Identifier: BSD-2-Clause
/* A process's GPUs, as its own runtime knows them. */
#include "runtime/hsa/hsa.h"

/* The part of the thunk's HsaNodeProperties around its PCI ids. An agent holds a copy. */
struct node_properties {
	/* The GPU's target. From ROCr 6.3 it is the first word, and the second is an override. */
	uint32_t engines[2];
	uint16_t vendor, device;
	uint32_t location;
	uint8_t unused[244];
	uint32_t domain;
};

#define ENGINE_MAJOR(engine) ((engine) >> 10 & 0x3f)
#define ENGINE_MINOR(engine) ((engine) >> 16 & 0xff)
#define ENGINE_STEPPING(engine) ((engine) >> 24)
#define NODE_MAX 0xffff
#define AGENT_HEAD_WORDS 12

static void read_properties(const struct hsa_gpu_record *record, struct gpu *gpu)
{
	struct node_properties found = {};
	uint32_t engine;

	for (size_t at = AGENT_IDS_FIRST; at < AGENT_IDS_LAST && found.vendor != AMD_VENDOR_ID;
	     at += sizeof(uint32_t))
		memcpy(&found, record->start + at - offsetof(struct node_properties, vendor),
		       sizeof(found));
	if (found.vendor != AMD_VENDOR_ID)
		return;
	snprintf(gpu->pci_address, sizeof(gpu->pci_address), "%04x:%02x:%02x.%x", found.domain,
		 found.location >> 8 & 0xff, found.location >> 3 & 0x1f, found.location & 7);
	engine = found.engines[0];
	if (!ENGINE_MAJOR(engine) || !found.engines[1])
		return;
	snprintf(gpu->true_target, sizeof(gpu->true_target), "gfx%u%x%x", ENGINE_MAJOR(engine),
		 ENGINE_MINOR(engine), ENGINE_STEPPING(engine));
	/* The program may have set the variable itself. */
	engine = found.engines[1];
	snprintf(gpu->override, sizeof(gpu->override), "%u.%u.%u", ENGINE_MAJOR(engine),
		 ENGINE_MINOR(engine), ENGINE_STEPPING(engine));
}

/* In ROCr 5.2 to 7.2 it is the first small number after the agent's handle. 0 is a CPU's. */
static uint32_t read_node(const struct hsa_gpu_record *record)
{
	uint64_t words[AGENT_HEAD_WORDS];
	bool is_past_handle = false;

	memcpy(words, record->start, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (is_past_handle && words[i] <= NODE_MAX)
			return words[i];
		is_past_handle |= words[i] == record->agent;
	}
	return 0;
}

void hsa_note_gpu(const struct hit *hit)
{
	const struct hsa_gpu_record *record = (const void *)hit->record;
	struct hsa_state *state = hit->state;
	struct gpu *gpu;

	/* Two threads may send them at once, and so does a runtime that is started again. */
	if (record->index > state->gpus.count || record->index >= GPUS_MAX)
		return;
	gpu = record->index < state->gpus.count ? &state->gpus.items[record->index] :
						  vec_add(&state->gpus);
	*gpu = (struct gpu){ record->agent, record->index, .node = read_node(record) };
	copy_string(gpu->target, record->target);
	copy_string(gpu->override, record->override);
	read_properties(record, gpu);
}

const struct gpu *hsa_gpu_of_agent(const struct hsa_state *state, uint64_t agent)
{
	vec_for_each(gpu, &state->gpus)
		if (gpu->agent == agent)
			return gpu;
	return NULL;
}

const struct gpu *hsa_gpu_of_node(const struct hsa_state *state, uint32_t node)
{
	vec_for_each(gpu, &state->gpus)
		if (gpu->node == node)
			return gpu;
	return NULL;
}

char *hsa_name_gpu(const struct gpu *gpu)
{
	const char *target = *gpu->true_target ? gpu->true_target : gpu->target;

	return xformat("GPU %u (%.*s at %s)", gpu->index, (int)strcspn(target, ":"), target,
		       gpu->pci_address);
}

void hsa_add_gpu(struct value *fields, const struct gpu *gpu)
{
	__auto_free char *name = gpu ? hsa_name_gpu(gpu) : NULL;

	if (!gpu)
		return;
	fields = value_add_object(fields, "gpu");
	value_add_string(fields, "name", name);
	value_add_uint(fields, "index", gpu->index);
	value_add_format(fields, "target", "%.*s", (int)strcspn(gpu->target, ":"), gpu->target);
	value_add_string(fields, "pci_address", gpu->pci_address);
	value_add_uint(fields, "node", gpu->node);
	value_add_string(fields, "override", *gpu->override ? gpu->override : NULL);
	value_add_string(fields, "true_target", *gpu->true_target ? gpu->true_target : NULL);
}
