// SPDX-License-Identifier: BSD-2-Clause
/* The events of a frozen code object: hsa.load, and an hsa.kernel for each kernel. */
#include "output/jitdump.h"
#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

static const char *const metric_keys[METRIC_COUNT] = {
	"vgprs", "sgprs", "vgpr_spills", "sgpr_spills", "lds_bytes", "scratch_bytes", "agprs",
};

static void emit_kernels(const struct hit *hit, const struct code_image *image, uint64_t base)
{
	const struct code_object *object = image->object;

	for (size_t i = 0; i < object->summary->function_count; i++) {
		const struct code_function *kernel = &object->functions[i];
		struct event *event;

		if (!kernel->descriptor)
			continue;
		event = hit_event(hit, "hsa.kernel");
		value_add_string(&event->fields, "name", object->strings + kernel->name);
		value_add_string(&event->fields, "symbol", object->strings + kernel->symbol);
		value_add_address(&event->fields, "address", image->delta + kernel->address);
		value_add_uint(&event->fields, "size", kernel->size);
		value_add_address(&event->fields, "descriptor", image->delta + kernel->descriptor);
		value_add_address(&event->fields, "base", base);
		/* Most kernels have no AGPRs, and most GPUs. */
		for (int metric = 0; metric < METRIC_COUNT; metric++)
			if (kernel->metrics[metric] >= (metric == METRIC_AGPRS))
				value_add_int(&event->fields, metric_keys[metric],
					      kernel->metrics[metric]);
		emit(event);
	}
}

static void add_header(struct value *fields, const struct code_header *header)
{
	if (*header->target) {
		value_add_format(fields, "target", "%.*s", (int)strcspn(header->target, ":"),
				 header->target);
		value_add_string(fields, "target_id", header->target);
	}
	if (header->version)
		value_add_uint(fields, "code_object_version", header->version);
	if (header->size)
		value_add_uint(fields, "size", header->size);
}

static void add_kernel_count(struct value *fields, const struct code_object *object)
{
	size_t kernels = 0;

	for (size_t i = 0; i < object->summary->function_count; i++)
		kernels += object->functions[i].descriptor != 0;
	value_add_uint(fields, "kernels", kernels);
}

static void add_call(struct value *fields, const struct frozen_object *frozen)
{
	const struct pending_load *load = &frozen->load;

	if (load->bytes || load->size)
		value_add_uint(fields, "object_size", load->bytes ? load->bytes->size : load->size);
	if (load->executable)
		value_add_address(fields, "executable", load->executable);
	if (load->agent)
		value_add_address(fields, "agent", load->agent);
	if (load->duration)
		value_add_uint(fields, "duration_ns", load->duration);
	value_add_bool(fields, "existing", frozen->is_existing);
}

static const char *why_missing(const struct pending_load *load)
{
	if (load->size > kernel_settings()->max_object_size)
		return "it is too large (raise --max-object-size)";
	if (load->bytes && load->bytes->err == -EDQUOT)
		return "it does not fit in the recording (raise --max-size)";
	if (load->bytes)
		return strerror(-load->bytes->err);
	if (load->size)
		return "they could not be taken in time (raise --buffer-size)";
	return "they are no longer in the process, or its file cannot be read";
}

static void admit_gaps(pid_t pid, const struct frozen_object *frozen, bool has_bytes)
{
	const char *name = frozen->uri ?: "a code object";

	if (!has_bytes)
		loss_admit("object", pid,
			   "skipping the bytes, and so the kernels, of %s in process %d: %s", name,
			   pid, why_missing(&frozen->load));
	else if (frozen->is_rebuilt && !frozen->is_existing)
		loss_admit("object", pid,
			   "the kernels of %s in process %d have no source lines: the program "
			   "had freed it before it was copied",
			   name, pid);
}

static const char *store(pid_t pid, const struct frozen_object *frozen)
{
	const char *name = spool_store(frozen->load.bytes);

	if (!name)
		loss_admit("object", pid,
			   "cannot store %s of process %d, so its addresses resolve to no line",
			   frozen->uri ?: "a code object", pid);
	return name;
}

void hsa_emit_load(const struct hit *hit, struct event *event, const struct frozen_object *frozen)
{
	const struct pending_load *load = &frozen->load;
	struct spool *bytes = load->bytes && spool_name(load->bytes) ? load->bytes : NULL;
	struct code_image image = { .delta = frozen->delta, .fd = bytes ? bytes->fd : -1 };
	struct hsa_state *state = hit->state;
	struct value *fields = &event->fields;
	const struct code_header *header;
	const char *stored = NULL;
	uint64_t base;

	admit_gaps(event->pid, frozen, bytes);
	if (bytes)
		image.object = hsa_describe_object(hit, bytes->fd, bytes->name, frozen->uri);
	header = image.object ? &image.object->summary->header : load->header;
	base = frozen->delta + (header ? header->start : 0);
	/* What was fetched and is no code object may be anything of the process's. */
	if (bytes && (image.object || load->address))
		stored = store(event->pid, frozen);
	hsa_complete_loaded(state, frozen, header, stored);
	state->jitdump = state->jitdump ?: jitdump_name(event->pid);

	value_add_string(fields, "uri", frozen->uri);
	value_add_address(fields, "base", base);
	if (header)
		add_header(fields, header);
	if (image.object)
		add_kernel_count(fields, image.object);
	value_add_string(fields, "object", stored);
	if (frozen->is_rebuilt)
		value_add_bool(fields, "rebuilt", true);
	value_add_string(fields, "jitdump", state->jitdump);
	add_call(fields, frozen);
	hsa_add_gpu(fields, hsa_gpu_of_agent(state, load->agent));
	event->code = image.object ? &image : NULL;
	emit(event);
	if (image.object)
		emit_kernels(hit, &image, base);
}
