// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/hsa/in_flight.h"

#include "recording/folder.h"

/* What the stored object tells of a kernel. A queue often holds the same one many times. */
struct known_kernel {
	uint64_t descriptor;
	char *name, *symbol; /* NULL where it is in no object that we have */
	char *file; /* with the line, of its first instruction */
	uint32_t line;
	struct code_sources sources;
	parameter_list parameters;
};

struct census {
	const struct hit *hit;
	const struct in_flight_filter *filter;
	VEC(struct known_kernel) kernels;
	struct value *fields, *in_flight, *just_before;
	uint64_t unlisted;
	const char *missing;
};

static void learn(const struct hit *hit, struct known_kernel *known)
{
	const struct loaded_object *loaded = hsa_loaded_at(hit->state, known->descriptor);
	__auto_close int fd = loaded && *loaded->object ? folder_read(loaded->object) : -1;
	const struct code_object *object =
		fd < 0 ? NULL : hsa_describe_object(hit, fd, loaded->object, loaded->uri);
	const struct code_function *kernel =
		object ? code_kernel_described_at(object, known->descriptor - loaded->delta) : NULL;
	const struct code_line *line =
		kernel ? code_line_at(object, kernel, kernel->address) : NULL;

	if (!kernel)
		return;
	known->file = line ? xstring(object->strings + line->file) : NULL;
	known->line = line ? line->line : 0;
	known->name = xstring(object->strings + kernel->name);
	known->symbol = xstring(object->strings + kernel->symbol);
	code_sources_read(hit_inspector(hit), fd, &kernel->address, 1, &known->sources);
	code_parameters_read(hit_inspector(hit), fd, known->symbol, &known->parameters);
}

static struct known_kernel *kernel_of(struct census *census, uint64_t descriptor)
{
	struct known_kernel *known;

	vec_for_each(earlier, &census->kernels)
		if (earlier->descriptor == descriptor)
			return earlier;
	known = vec_add(&census->kernels);
	known->descriptor = descriptor;
	learn(census->hit, known);
	return known;
}

static void add_geometry(struct value *fields, const struct aql_packet *packet)
{
	struct value *grid = value_add_array(fields, "grid");
	struct value *workgroup = value_add_array(fields, "workgroup");

	for (size_t i = 0; i < ARRAY_SIZE(packet->grid); i++) {
		value_add_uint(grid, NULL, packet->grid[i]);
		value_add_uint(workgroup, NULL, packet->workgroup[i]);
	}
}

/* The kernel's own line, even where it starts with an inlined call. */
static void add_source(struct value *fields, struct known_kernel *known)
{
	const struct value *own;

	known->sources.next = 0;
	own = code_sources_add_next(&known->sources, fields);
	if (value_get(own, "line")) {
		value_add_string(fields, "file", value_string(own, "file"));
		value_add_int(fields, "line", value_int(own, "line", 0));
	} else if (known->file) {
		value_add_string(fields, "file", known->file);
		value_add_uint(fields, "line", known->line);
	}
}

static void add_kernel(struct census *census, const struct seen_queue *queue,
		       const struct seen_packet *seen)
{
	struct known_kernel *known = kernel_of(census, seen->packet.descriptor);
	bool is_behind = seen->index < queue->facts.read_index;
	struct value *fields;

	/* A packet that has been passed has lost its type, and may have been a barrier. */
	if (is_behind && !known->name)
		return;
	if (is_behind && !census->just_before)
		census->just_before = value_add_array(census->fields, "just_before");
	fields = value_add_object(is_behind ? census->just_before : census->in_flight, NULL);
	if (known->name)
		value_add_string(fields, "name", known->name);
	else
		value_add_format(fields, "name", "%#jx", (uintmax_t)known->descriptor);
	value_add_string(fields, "symbol", known->symbol);
	value_add_address(fields, "descriptor", known->descriptor);
	value_add_address(fields, "queue", queue->facts.address);
	value_add_uint(fields, "packet", seen->index);
	add_geometry(fields, &seen->packet);
	if (!known->name)
		return;
	add_source(fields, known);
	hsa_add_arguments(fields, &known->parameters, &seen->arguments,
			  is_behind ? NULL : census->filter->nearest);
	if (!is_behind && known->parameters.count && !seen->arguments.size)
		census->missing = census->missing ?: "A kernel's arguments could not be read.";
}

static const struct gpu *gpu_of(const struct hsa_state *state, const struct seen_queue *queue)
{
	const struct gpu *gpu = NULL;

	for (size_t i = 0; i < OWNER_WORDS && !gpu; i++)
		gpu = hsa_gpu_of_agent(state, queue->facts.owner[i]);
	return gpu;
}

const struct gpu *hsa_gpu_of_queue(const struct hsa_state *state, uint64_t address)
{
	vec_for_each(queue, &state->queues.all)
		if (queue->facts.address == address)
			return gpu_of(state, queue);
	return NULL;
}

/* Returns whether the filter lets it through. */
static bool add_queue(struct census *census, const struct seen_queue *queue)
{
	const struct in_flight_filter *filter = census->filter;
	const struct gpu *gpu = gpu_of(census->hit->state, queue);
	uint64_t end = MIN(queue->facts.write_index, queue->facts.read_index + PACKETS_AHEAD);
	int kernels = 0;

	if ((filter->queue && filter->queue != queue->facts.address) ||
	    (filter->gpu && gpu && filter->gpu != gpu))
		return false;
	if (!queue->facts.is_readable) {
		census->missing =
			"A queue's memory could not be read, so its kernels are left out.";
		loss_admit(
			"process", (pid_t)census->hit->record->pid,
			"cannot read the GPU queue at %#jx in process %u; its kernels are not named",
			(uintmax_t)queue->facts.address, census->hit->record->pid);
		return true;
	}
	vec_for_each(seen, &queue->packets) {
		add_kernel(census, queue, seen);
		kernels += seen->index >= queue->facts.read_index;
		end = kernels == KERNELS_PER_QUEUE ? seen->index + 1 : end;
	}
	census->unlisted += queue->facts.write_index - end;
	return true;
}

void hsa_add_in_flight(const struct hit *hit, const struct in_flight_filter *filter,
		       struct value *fields)
{
	struct census census = { hit, filter, .fields = fields,
				 .in_flight = value_add_array(fields, "in_flight") };
	struct hsa_state *state = hit->state;
	bool has_queue = false;

	/* The kernels may be those of a load that is still being copied. */
	hsa_work_off(hit->process, state, true);
	vec_for_each(queue, &state->queues.all)
		has_queue |= add_queue(&census, queue);
	if (census.unlisted)
		value_add_uint(fields, "further_packets", census.unlisted);
	value_add_string(fields, "in_flight_missing",
			 has_queue ? census.missing : "None of the queues at fault is known.");
	vec_for_each(known, &census.kernels) {
		free(known->name);
		free(known->symbol);
		free(known->file);
		free(known->parameters.items);
		buf_free(&known->sources.answer);
	}
	free(census.kernels.items);
}

void hsa_describe_thread(const struct hit *hit, const struct stack *stack __maybe_unused,
			 bool is_alive, struct value *fields)
{
	struct hsa_state *state = hit->state;

	if (hit->record->tid != hit->record->pid)
		return;
	if (is_alive)
		queues_read(&state->queues, (pid_t)hit->record->pid);
	if (state->queues.all.count)
		hsa_add_in_flight(hit, &(struct in_flight_filter){}, fields);
}
