// SPDX-License-Identifier: BSD-2-Clause
/* Memory faults, queue aborts and resets of a GPU. */
#include "runtime/hsa/in_flight.h"

#include <sys/wait.h>

#define NAME_SHOWN 120
#define RESET_CAUSE_ECC 1
#define FAILURE_IMPRECISE 0x20
#define FAILURE_TYPE(failure) ((failure) >> 6 & 7)

/* The first row that has one of an error's bits holds, as in ROCr. */
struct abort_cause {
	uint64_t firmware_bits, driver_bits;
	uint32_t status;
	const char *reason;
};

static const struct abort_cause abort_causes[] = {
	{ 0x401, 0, 0x1008, "no memory for a kernel's scratch" },
	{ 0, 0x7, 0x1016, "a kernel trapped, as a failed assert makes it do" },
	{ 0x2, 1 << 15, 0x100d, "a launch with invalid dimensions" },
	{ 0x4, 1 << 16, 0x1003, "a launch that needs more LDS than there is" },
	{ 0x8, 1 << 17, 0x1010, "a launch of invalid code" },
	{ 0x120, 1 << 19 | 1 << 22, 0x1009, "a malformed packet" },
	{ 0x40, 1 << 20, 0x1001, "a launch with too large a workgroup" },
	{ 0x80, 0, 45, "a launch that needs more registers than there are" },
	{ 0, 1 << 21, 0x100f, "a launch that needs more registers than there are" },
	{ 0, 0x8, 42, "an illegal instruction" },
	{ 0x20000000, 0x20 | 1ULL << 32, 41, "an access beyond the largest legal address" },
	{ 0x40000000, 0, 42, "an illegal instruction" },
	{ 0x80000000, 0, 0x1016, "a kernel trapped, as a failed assert makes it do" },
};

static void describe_abort(const struct hsa_fault_record *record, struct value *fields)
{
	const struct abort_cause *cause = abort_causes;

	for (; cause < abort_causes + ARRAY_SIZE(abort_causes); cause++) {
		if (record->kind == FAULT_QUEUE_STATUS ?
			    record->code == cause->status :
			    record->code &
				    (record->kind == FAULT_QUEUE_FIRMWARE ? cause->firmware_bits :
									    cause->driver_bits)) {
			hsa_add_status_name(fields, cause->status);
			value_add_string(fields, "reason", cause->reason);
			return;
		}
	}
	hsa_add_status_name(fields, record->kind == FAULT_QUEUE_STATUS ? record->code : 0x1000);
	value_add_format(fields, "reason", "an unknown error, %#jx", (uintmax_t)record->code);
}

static const char *memory_reason(uint32_t failure)
{
	static const char *const by_bit[] = { "page not present", "write to a read-only page",
					      "execution of a page that holds no code",
					      "access to a page of the host alone",
					      "ECC error in the GPU's memory" };
	static const char *const by_type[] = { NULL, "ECC error in the GPU's SRAM",
					       "ECC error in the GPU's memory",
					       "recovery from a hang" };

	if (FAILURE_TYPE(failure) && FAILURE_TYPE(failure) < ARRAY_SIZE(by_type))
		return by_type[FAILURE_TYPE(failure)];
	for (size_t bit = 0; bit < ARRAY_SIZE(by_bit); bit++)
		if (failure & 1 << bit)
			return by_bit[bit];
	return "no reason given by the driver";
}

static void describe_memory_fault(const struct driver_event *event, uint64_t address,
				  struct value *fields)
{
	value_add_address(fields, "address", address);
	if (event->memory.failure & FAILURE_IMPRECISE)
		value_add_bool(fields, "imprecise", true);
	value_add_string(fields, "reason", memory_reason(event->memory.failure));
}

static void add_nearest(struct value *fields, const struct nearest_argument *nearest)
{
	fields = value_add_object(fields, "nearest_argument");
	value_add_string(fields, "kernel", value_string(nearest->kernel, "name"));
	value_add_address(fields, "queue", value_address(nearest->kernel, "queue"));
	value_add_int(fields, "packet", value_int(nearest->kernel, "packet", 0));
	value_add_int(fields, "index", value_int(nearest->argument, "index", 0));
	value_add_string(fields, "name", value_string(nearest->argument, "name"));
	value_add_address(fields, "value", nearest->pointer);
	value_add_uint(fields, "distance", nearest->distance);
}

static void put_kernel(struct buf *out, const struct value *kernel)
{
	const char *name = value_string(kernel, "name"), *file = value_string(kernel, "file");

	buf_printf(out, "%.*s%s", NAME_SHOWN, name, strlen(name) > NAME_SHOWN ? "..." : "");
	if (file)
		buf_printf(out, " (%s:%jd)", basename(file),
			   (intmax_t)value_int(kernel, "line", 0));
}

static void put_nearest(struct buf *out, const struct nearest_argument *nearest,
			const struct value *first)
{
	const char *name = value_string(nearest->argument, "name");

	buf_puts(out, "; the address is ");
	if (nearest->distance)
		buf_put_size(out, nearest->distance);
	buf_printf(out, "%s argument %jd (%s%s%#jx) of ",
		   nearest->distance ? " past" : "in the page of",
		   (intmax_t)value_int(nearest->argument, "index", 0), name ?: "",
		   name ? " = " : "", (uintmax_t)nearest->pointer);
	if (nearest->kernel != first)
		put_kernel(out, nearest->kernel);
	else
		buf_puts(out, first->next ? "the first" : "that kernel");
}

/* The hardware tells its position loosely, so no kernel is called the cause. */
static void add_detail(struct value *fields, const struct nearest_argument *nearest)
{
	const struct value *first = value_first(value_get(fields, "in_flight"));
	struct buf detail = {};
	size_t more = 0;

	if (!first) {
		value_add_string(fields, "detail",
				 value_get(fields, "in_flight_missing") ?
					 "with no queue that could be read" :
					 "with no kernel in flight");
		return;
	}
	for (const struct value *kernel = first->next; kernel; kernel = kernel->next)
		more++;
	buf_puts(&detail, "with ");
	put_kernel(&detail, first);
	if (more == 1) {
		buf_puts(&detail, " and ");
		put_kernel(&detail, first->next);
	} else if (more) {
		buf_printf(&detail, " and %zu more kernels", more);
	}
	buf_puts(&detail, " in flight");
	if (nearest->kernel)
		put_nearest(&detail, nearest, first);
	value_add_string(fields, "detail", buf_string(&detail));
	buf_free(&detail);
}

void hsa_report_fault(const struct hit *hit)
{
	const struct hsa_fault_record *record = (const void *)hit->record;
	const struct driver_event *cause = &record->event;
	struct nearest_argument nearest = { .address = (uint64_t)cause->memory.address[1] << 32 |
						       cause->memory.address[0] };
	struct in_flight_filter filter = { .queue = record->queue };
	struct event *event = hit_event(hit, "hsa.fault");
	struct value *fields = &event->fields;
	struct hsa_state *state = hit->state;

	state->has_faulted = true;
	if (state->queues.time != record->head.time)
		queues_free(&state->queues);
	filter.gpu = cause->type ? hsa_gpu_of_node(state, cause->node) :
				   hsa_gpu_of_queue(state, record->queue);
	if (record->kind == FAULT_MEMORY) {
		value_add_string(fields, "kind", "memory");
		hsa_add_status_name(fields, HSA_MEMORY_FAULT_STATUS);
		filter.nearest = cause->type ? &nearest : NULL;
		if (cause->type)
			describe_memory_fault(cause, nearest.address, fields);
	} else if (record->kind == FAULT_HARDWARE) {
		value_add_string(fields, "kind", "hardware");
		if (cause->type)
			value_add_format(fields, "reason", "the GPU was reset after %s",
					 cause->hardware.cause == RESET_CAUSE_ECC ? "an ECC error" :
										    "a hang");
	} else {
		value_add_string(fields, "kind", "queue");
		describe_abort(record, fields);
	}
	hsa_add_gpu(fields, filter.gpu);
	hsa_add_in_flight(hit, &filter, fields);
	if (nearest.kernel)
		add_nearest(fields, &nearest);
	add_detail(fields, &nearest);
	queues_free(&state->queues);
	emit(event);
}

static bool is_in_hip(const struct hit *hit, uint64_t address)
{
	LOCK_PROCESSES();
	const struct mapping *mapping =
		process_mapping_at(hit->process->traced, address, hit->record->time);

	return mapping && hsa_is_hip_library(mapping->file->path);
}

/*
 * HIP's callback asks for the status's text, which has a probe. Another may just end the process.
 */
void hsa_watch_callback(const struct hit *hit)
{
	uint64_t callback = ((const struct hsa_callback_record *)hit->record)->callback;
	const struct hsa_function *function = hsa_function_for(HSA_QUEUE_CALLBACK);
	struct site site = { .op = function - hsa_functions };

	((struct hsa_layout *)site.params)->shape = hsa_shape_of(function);
	if (!callback || is_in_hip(hit, callback))
		return;
	((struct hsa_state *)hit->state)->has_callback = true;
	hit_probe(hit, callback, function->name, site);
}

void hsa_admit_early_exit(const struct hit *hit)
{
	const struct exit_record *record = (const void *)hit->record;
	const struct hsa_state *state = hit->state;

	if (WEXITSTATUS(record->status) && state->has_callback && !state->has_faulted &&
	    hit_lacked_probe(hit, record->head.time))
		loss_admit(
			"probe", (pid_t)record->head.pid,
			"process %u exited before the callback of its GPU queue had a probe, so a GPU fault may be missing (see its output)",
			record->head.pid);
}
