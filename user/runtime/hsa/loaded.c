// SPDX-License-Identifier: BSD-2-Clause
/* The code objects that a process has loaded, and the events of their coming and going. */
#include "recording/folder.h"
#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

/* Of one process. Beyond it, loads are still reported but their unloads are not. */
#define LOADED_MAX 65536

static const char *const metric_keys[METRIC_COUNT] = {
	"vgprs", "sgprs", "vgpr_spills", "sgpr_spills", "lds_bytes", "scratch_bytes",
};

static void unload(const struct hit *hit, struct loaded_object *loaded, const char *cause)
{
	struct hsa_state *state = hit->state;
	struct event *event;

	if (cause) {
		event = hit_event(hit, "hsa.unload");
		value_add_string(&event->fields, "uri", *loaded->uri ? loaded->uri : NULL);
		value_add_address(&event->fields, "base", loaded->base);
		value_add_string(&event->fields, "cause", cause);
		emit(event);
	}
	HASH_DEL(state->loaded, loaded);
	free(loaded);
}

void hsa_unload_all(const struct hit *hit, const char *cause)
{
	struct loaded_object *loaded, *next;

	HASH_ITER(hh, ((struct hsa_state *)hit->state)->loaded, loaded, next)
		unload(hit, loaded, cause);
}

static struct loaded_object *find_loaded(const struct hsa_state *state, uint64_t node)
{
	struct loaded_object *loaded;

	HASH_FIND(hh, state->loaded, &node, sizeof(node), loaded);
	return loaded;
}

void hsa_note_removed(const struct hit *hit)
{
	const struct hsa_list_record *record = (const void *)hit->record;
	bool by_executable = record->head.kind == HSA_RECORD_DESTROYED;
	struct hsa_state *state = hit->state;
	struct loaded_object *loaded, *next;
	size_t size;
	const uint64_t *remaining = hit_blob(hit, BLOB_DATA, &size);

	if (record->executable)
		hsa_drop_pending(state, record->executable);
	/* Part of the list was lost. The next whole one, or the exit, makes up for it. */
	if (size != record->remaining * sizeof(*remaining))
		return;
	for (size_t i = 0; i < record->remaining; i++) {
		loaded = find_loaded(state, remaining[i]);
		if (loaded)
			loaded->listed_at = record->head.time;
	}
	HASH_ITER(hh, state->loaded, loaded, next)
		if (by_executable ? loaded->executable == record->executable :
				    loaded->listed_at < record->head.time)
			unload(hit, loaded, "destroy");
}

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
		for (int metric = 0; metric < METRIC_COUNT; metric++)
			if (kernel->metrics[metric] >= 0)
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

static void add_contents(struct value *fields, const struct code_object *object,
			 struct spool *bytes)
{
	size_t kernels = 0;

	for (size_t i = 0; object && i < object->summary->function_count; i++)
		kernels += object->functions[i].descriptor != 0;
	if (object)
		value_add_uint(fields, "kernels", kernels);
	if (bytes)
		value_add_string(fields, "object", spool_store(bytes));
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

static void warn_of_missing_bytes(const struct hit *hit, const struct frozen_object *frozen)
{
	const char *cause = "they are no longer in the process, or its file cannot be read";

	if (frozen->load.size > kernel_settings()->max_object_size)
		cause = "it is too large (raise --max-object-size)";
	else if (frozen->load.bytes)
		cause = strerror(-frozen->load.bytes->err);
	else if (frozen->load.size)
		cause = "they could not be taken in time (raise --buffer-size)";
	log_warning("skipping the bytes, and so the kernels, of %s in process %u: %s",
		    frozen->uri ?: "a code object", hit->record->pid, cause);
}

static void remember(const struct hit *hit, const struct frozen_object *frozen, uint64_t base)
{
	const char *uri = frozen->uri ?: "";
	struct hsa_state *state = hit->state;
	struct loaded_object *loaded;

	if (HASH_COUNT(state->loaded) >= LOADED_MAX)
		return;
	loaded = xzalloc(sizeof(*loaded) + strlen(uri) + 1);
	*loaded = (struct loaded_object){ frozen->node, frozen->delta, base,
					  frozen->load.executable, .listed_at = hit->record->time };
	memcpy(loaded->uri, uri, strlen(uri) + 1);
	HASH_ADD(hh, state->loaded, node, sizeof(loaded->node), loaded);
}

static void emit_load(const struct hit *hit, const struct frozen_object *frozen)
{
	struct spool *bytes =
		frozen->load.bytes && !frozen->load.bytes->err ? frozen->load.bytes : NULL;
	struct code_image image = {
		bytes ? hsa_describe_object(hit_inspector(hit), bytes, frozen->uri) : NULL,
		frozen->delta, bytes ? bytes->fd : -1
	};
	const struct code_header *header =
		image.object ? &image.object->summary->header : frozen->load.header;
	uint64_t base = frozen->delta + (header ? header->start : 0);
	struct event *event = hit_event(hit, "hsa.load");
	struct hsa_state *state = hit->state;

	if (!bytes)
		warn_of_missing_bytes(hit, frozen);
	state->jitdump = state->jitdump ?: folder_name_jitdump((pid_t)hit->record->pid);
	value_add_string(&event->fields, "uri", frozen->uri);
	value_add_address(&event->fields, "base", base);
	if (header)
		add_header(&event->fields, header);
	/* What was fetched and is no code object may be anything of the process's. */
	add_contents(&event->fields, image.object,
		     image.object || frozen->load.address ? bytes : NULL);
	value_add_string(&event->fields, "jitdump", state->jitdump);
	add_call(&event->fields, frozen);
	frames_add_stack(event, frames_unwind(hit));
	event->code = image.object ? &image : NULL;
	emit(event);
	if (image.object)
		emit_kernels(hit, &image, base);
	remember(hit, frozen, base);
}

void hsa_report_load(const struct hit *hit, struct frozen_object *frozen)
{
	struct loaded_object *known = find_loaded(hit->state, frozen->node);

	/* A load while the probes were being placed is seen both by them and by the scan of what
	 * exists. */
	if (known && known->delta == frozen->delta &&
	    (frozen->is_existing || known->listed_at >= hit->record->time)) {
		known->executable = known->executable ?: frozen->load.executable;
	} else {
		if (known)
			unload(hit, known, "destroy");
		emit_load(hit, frozen);
	}
	hsa_free_load(&frozen->load);
}

void hsa_note_added(const struct hit *hit)
{
	const struct hsa_list_record *record = (const void *)hit->record;
	struct frozen_object frozen = { record->node, record->delta, .uri = hit_text(hit) };

	hsa_take_pending(hit->state, record->executable, frozen.uri, &frozen.load);
	frozen.load.executable = record->executable;
	/* Only now, so as not to compete with the loader for memory. */
	hsa_copy_held_file(&frozen.load);
	/* The ring may have been full, and what is fetched is checked against the image. */
	if ((!frozen.load.bytes || frozen.load.is_late) &&
	    frozen.load.size <= kernel_settings()->max_object_size) {
		__auto_close int memory = hsa_open_memory((pid_t)record->head.pid);
		struct fetcher fetcher = { hit_inspector(hit), &hit->process->fs, memory };

		hsa_fetch_object(&fetcher, &frozen);
	}
	hsa_report_load(hit, &frozen);
}
