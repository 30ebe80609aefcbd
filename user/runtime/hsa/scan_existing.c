// SPDX-License-Identifier: BSD-2-Clause
/* Reports what a process had loaded before it had probes, from ROCr's list for debuggers. */
#include "runtime/hsa/hsa.h"

#define NODES_MAX 65536
#define TRIES_MAX 20
/* Each holds a descriptor until the decoder has got to it. */
#define FETCHED_MAX 8192

struct finding {
	struct record head;
	struct traced_process *process;
	struct frozen_object frozen;
	char uri[HSA_URI_SIZE];
};

struct listed {
	uint64_t address;
	struct debug_node node;
};

typedef VEC(struct listed) node_list;

static bool is_consistent(int memory, uint64_t address, struct debug_list *list)
{
	return read_at(memory, address, list, sizeof(*list)) && list->state == DEBUG_CONSISTENT;
}

/* The process runs on meanwhile, so this fails if it is changing the list. */
static bool read_list(int memory, uint64_t address, node_list *nodes)
{
	struct debug_list list;
	uint64_t previous = 0;

	nodes->count = 0;
	if (!is_consistent(memory, address, &list))
		return false;
	for (uint64_t at = list.first; at && nodes->count < NODES_MAX;) {
		struct listed *listed = vec_add(nodes);

		listed->address = at;
		if (!read_at(memory, at, &listed->node, sizeof(listed->node)) ||
		    listed->node.previous != previous)
			return false;
		previous = at;
		at = listed->node.next;
	}
	return is_consistent(memory, address, &list);
}

static void report_finding(struct decoder *decoder, struct parcel *parcel)
{
	struct finding *finding = (void *)parcel->data;
	struct hit hit = { &finding->head, .process = decoder_process_of(decoder, finding->process,
									 finding->head.time) };

	finding->head.time = emit_not_before_start(finding->head.time);
	finding->frozen.uri = *finding->uri ? finding->uri : NULL;
	if (hit.process) {
		hit.state = decoder_process_state(hit.process, finding->head.runtime);
		hsa_report_load(&hit, &finding->frozen);
	} else {
		spool_free(finding->frozen.load.bytes);
	}
	LOCK_PROCESSES();

	process_put(finding->process);
}

static void post_finding(const struct existing_process *existing, const struct fetcher *fetcher,
			 const struct record *head, const struct listed *listed, bool fetch)
{
	struct parcel *parcel = parcel_new(report_finding, sizeof(struct finding));
	struct finding *finding = memset(parcel->data, 0, parcel->size);
	ssize_t size = pread(fetcher->memory, finding->uri, sizeof(finding->uri) - 1,
			     (off_t)listed->node.uri);

	finding->head = *head;
	finding->frozen =
		(struct frozen_object){ listed->address, listed->node.delta,
					size > 0 ? finding->uri : NULL, .is_existing = true };
	if (fetch)
		hsa_fetch_object(fetcher, &finding->frozen);
	LOCK_PROCESSES();

	finding->process = process_get(existing->process);
	decoder_put(existing->decoder, parcel);
}

/* 0 until the dynamic loader has mapped the library's data and filled in the GOT. */
static uint64_t find_list(int memory, uint64_t bias, uint64_t r_debug)
{
	uint64_t address = bias + (r_debug & ~DATA_INDIRECT);

	if (r_debug & DATA_INDIRECT && !read_at(memory, address, &address, sizeof(address)))
		return 0;
	return read_at(memory, address, &(struct debug_list){}, sizeof(struct debug_list)) ?
		       address :
		       0;
}

void hsa_scan_existing(const struct existing_process *existing)
{
	uint64_t r_debug = ((const struct hsa_notes *)existing->plan->notes)->r_debug;
	uint64_t address;
	pid_t pid = existing->process->pid;
	__auto_close int memory = r_debug ? hsa_open_memory(pid) : -1;
	struct fetcher fetcher = { existing->inspector, existing->process->fs, memory };
	struct record head = { .pid = pid, .tid = pid, .runtime = existing->plan->runtime };
	struct task_status status;
	node_list nodes = {};
	int tries = 0;

	if (r_debug && memory < 0 && procfs_is_running(pid))
		loss_admit("process", pid, "cannot read what process %d has already loaded: %s",
			   pid, strerror(-memory));
	if (memory < 0 || !procfs_task_status(pid, pid, &status))
		return;
	/* A read that fails by chance looks like a library that is not ready, and has loaded
	 * nothing. */
	address = find_list(memory, existing->bias, r_debug);
	address = address ?: find_list(memory, existing->bias, r_debug);
	if (!address)
		return;
	queues_find(pid, memory);
	while (!read_list(memory, address, &nodes) && ++tries < TRIES_MAX)
		usleep(500);
	if (tries == TRIES_MAX && procfs_is_running(pid))
		loss_admit(
			"process", pid,
			"cannot tell what process %d has already loaded: its list keeps changing",
			pid);
	head.time = now_ns();
	copy_string(head.comm, status.name);
	for (size_t i = 0; i < nodes.count && tries < TRIES_MAX; i++)
		post_finding(existing, &fetcher, &head, &nodes.items[i], i < FETCHED_MAX);
	free(nodes.items);
}
