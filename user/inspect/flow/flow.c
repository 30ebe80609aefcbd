// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/flow/flow.h"

#include "inspect/callee.h"
#include "inspect/scan.h"

/* These bound the work on a file that was made to waste it. */
#define PARTS_MAX 32
#define NODES_MAX 100000
#define STATES_MAX 10000
#define CASES_MAX 1024
#define STEPS_MAX 3000000
#define NOWHERE UINT32_MAX

struct node {
	struct instruction instruction; /* first, as its address is the key */
	struct operation operation;
	uint64_t end;
	uint32_t target;
	bool falls_through, is_target, is_case, leads_to_goal, is_due;
	struct flow_state *state; /* where paths may meet, once one has come */
};

struct graph {
	struct elf_file *file;
	VEC(struct node) nodes;
	VEC(uint32_t) cases; /* where a jump through a table may go */
	uint32_t entry, goal;
	size_t states, steps;
};

static bool jumps_blindly(const struct node *node)
{
	return node->instruction.kind == INSTRUCTION_JUMP && !node->instruction.target &&
	       !node->instruction.data;
}

static void add_part(struct graph *graph, uint64_t start, address_set *parts)
{
	struct extent part = function_around(graph->file, start);
	listing code = disassemble(graph->file, part);

	for (size_t i = 0; i < code.count; i++) {
		const struct instruction *instruction = &code.items[i];
		uint64_t target = instruction->target;

		*vec_add(&graph->nodes) = (struct node){
			.instruction = *instruction,
			.end = i + 1 < code.count ? instruction[1].address : part.end,
			.falls_through = i + 1 < code.count &&
					 instruction->kind != INSTRUCTION_JUMP &&
					 instruction->kind != INSTRUCTION_RETURN,
		};
		if (target && instruction->kind != INSTRUCTION_CALL &&
		    (target < part.start || target >= part.end) &&
		    !callee_slot(graph->file, target))
			address_set_add(parts, function_around(graph->file, target).start);
	}
	free(code.items);
}

static uint32_t node_holding(const struct graph *graph, uint64_t address)
{
	size_t count =
		count_up_to(graph->nodes.items, graph->nodes.count, sizeof(struct node), address);

	return count && graph->nodes.items && address < graph->nodes.items[count - 1].end ?
		       count - 1 :
		       NOWHERE;
}

static uint32_t node_at(const struct graph *graph, uint64_t address)
{
	uint32_t index = node_holding(graph, address);

	return index != NOWHERE && graph->nodes.items[index].instruction.address == address ?
		       index :
		       NOWHERE;
}

/* Whatever could be a switch's table is taken for one: a path too many only loses knowledge. */
static void add_cases(struct graph *graph, uint64_t table, bool is_relative)
{
	size_t size = is_relative ? sizeof(int32_t) : sizeof(uint64_t);

	for (size_t i = 0; i < CASES_MAX; i++) {
		const void *stored = elf_at(graph->file, table + i * size, size);
		int32_t distance;
		uint32_t index;

		if (!stored)
			return;
		memcpy(&distance, stored, sizeof(distance));
		index = node_at(graph, is_relative ? table + distance :
						     elf_pointer(graph->file, table + i * size));
		if (index == NOWHERE)
			return;
		if (!graph->nodes.items[index].is_case)
			*vec_add(&graph->cases) = index;
		graph->nodes.items[index].is_case = graph->nodes.items[index].is_target = true;
	}
}

static void link_nodes(struct graph *graph)
{
	bool has_switch = false;

	vec_for_each(node, &graph->nodes) {
		node->target = node->instruction.kind == INSTRUCTION_CALL ?
				       NOWHERE :
				       node_at(graph, node->instruction.target);
		if (node->target != NOWHERE)
			graph->nodes.items[node->target].is_target = true;
		has_switch |= jumps_blindly(node);
	}
	vec_for_each(node, &graph->nodes) {
		const struct instruction *instruction = &node->instruction;

		if (has_switch && instruction->kind == INSTRUCTION_ADDRESS && instruction->data)
			add_cases(graph, instruction->data, true);
		if (has_switch && (instruction->kind == INSTRUCTION_ADDRESS ||
				   graph->file->header->e_type == ET_EXEC))
			add_cases(graph, instruction->data ?: instruction->constant, false);
	}
}

/* Most of a function comes after the goal, or handles errors, and need not be followed. */
static void mark_paths(struct graph *graph)
{
	struct node *nodes = graph->nodes.items;
	bool has_changed = true, case_leads = false;

	nodes[graph->goal].leads_to_goal = true;
	while (has_changed && (graph->steps += graph->nodes.count) < STEPS_MAX) {
		has_changed = false;
		for (struct node *node = nodes + graph->nodes.count; node-- > nodes;) {
			bool leads =
				node->leads_to_goal ||
				(node->falls_through && node[1].leads_to_goal) ||
				(node->target != NOWHERE && nodes[node->target].leads_to_goal) ||
				(case_leads && jumps_blindly(node));

			has_changed |= leads > node->leads_to_goal ||
				       (leads && node->is_case) > case_leads;
			node->leads_to_goal = leads;
			case_leads |= leads && node->is_case;
		}
	}
}

static void decode(const struct graph *graph, struct node *node)
{
	uint64_t address = node->instruction.address, size = node->end - address;

	node->operation = operation_decode(elf_at(graph->file, address, size), size, address);
}

static void arrive(struct graph *graph, uint32_t index, const struct flow_state *state)
{
	struct node *node = &graph->nodes.items[index];

	graph->steps++;
	if (!node->leads_to_goal)
		return;
	if (node->state) {
		node->is_due |= flow_merge(node->state, state, index + 1);
	} else if (++graph->states <= STATES_MAX) {
		node->state = xcopy(state, sizeof(*state));
		node->state->load_count = 0;
		node->is_due = true;
	}
}

/* Code that nothing jumps to, such as an exception's landing pad, may start with anything. */
static void arrive_from_nowhere(struct graph *graph)
{
	bool is_cut_off = true;

	vec_for_each(node, &graph->nodes) {
		uint32_t index = node - graph->nodes.items;
		struct flow_state unknown;

		if (node->leads_to_goal)
			decode(graph, node);
		is_cut_off &= !node->is_target;
		if (is_cut_off && node->operation.kind != OPERATION_NONE) {
			flow_state_unknown(&unknown, index + 1);
			arrive(graph, index, &unknown);
			is_cut_off = false;
		}
		is_cut_off |= !node->falls_through;
	}
}

/* Runs up to where paths meet again. Returns whether it has passed the goal. */
static bool run(struct graph *graph, uint32_t index, struct flow_state *at_goal)
{
	struct flow_state state = *graph->nodes.items[index].state;
	bool has_passed = false;

	for (;; graph->steps++) {
		const struct node *node = &graph->nodes.items[index];

		if (index == graph->goal) {
			*at_goal = state;
			has_passed = true;
		}
		flow_apply(&state, &node->operation, ++index);
		if (node->target != NOWHERE)
			arrive(graph, node->target, &state);
		for (size_t i = 0; jumps_blindly(node) && i < graph->cases.count; i++)
			arrive(graph, graph->cases.items[i], &state);
		if (!node->falls_through || !node[1].leads_to_goal)
			return has_passed;
		if (node[1].is_target) {
			arrive(graph, index, &state);
			return has_passed;
		}
	}
}

static bool settle(struct graph *graph, struct flow_state *state)
{
	bool is_reached = false, has_run = true;

	graph->nodes.items[graph->entry].is_target = true;
	link_nodes(graph);
	mark_paths(graph);
	if (!graph->nodes.items[graph->entry].leads_to_goal)
		return false;
	flow_state_at_entry(state);
	arrive(graph, graph->entry, state);
	arrive_from_nowhere(graph);
	while (has_run && graph->steps < STEPS_MAX) {
		has_run = false;
		vec_for_each(node, &graph->nodes) {
			if (!node->is_due || graph->steps >= STEPS_MAX)
				continue;
			node->is_due = false;
			has_run = true;
			is_reached |= run(graph, node - graph->nodes.items, state);
		}
	}
	return is_reached && graph->steps < STEPS_MAX && graph->states <= STATES_MAX;
}

bool flow_follow(struct elf_file *file, uint64_t entry, uint64_t address, struct flow_state *state)
{
	struct graph graph = { .file = file };
	address_set parts = {};
	bool is_known;

	address_set_add(&parts, function_around(file, entry).start);
	for (size_t i = 0; i < MIN(parts.count, PARTS_MAX) && graph.nodes.count < NODES_MAX; i++)
		add_part(&graph, parts.items[i], &parts);
	sort_by_first_word(graph.nodes.items, graph.nodes.count, sizeof(struct node));
	graph.entry = node_at(&graph, entry);
	graph.goal = node_holding(&graph, address);
	is_known = CAN_SCAN_CODE && parts.count <= PARTS_MAX && graph.nodes.count < NODES_MAX &&
		   graph.entry != NOWHERE && graph.goal != NOWHERE && settle(&graph, state);
	vec_for_each(node, &graph.nodes)
		free(node->state);
	free(graph.nodes.items);
	free(graph.cases.items);
	free(parts.items);
	return is_known;
}
