// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/hsa.h"

#include "event/meaning.h"
#include "analysis/ranks.h"

/* Bytes a lane. Less than this is the stack of any kernel that calls a function. */
#define SCRATCH_NOTABLE 256

/*
 * Keyed by target, and by content, or where that was missed by its size or URI. The note is a URI.
 */
struct object {
	struct row row;
	uint64_t size, file_size, kernels, processes, total_ns, max_ns;
	uint64_t places; /* how many GPUs of processes it was loaded on */
};

/* The file that objects came from, or "memory". */
struct library {
	struct row row;
	uint64_t bytes, kernels, total_ns;
};

/* A thread's latest load. Its freeze returns after the event. */
struct latest_load {
	struct row row;
	struct object *object;
	struct library *library;
	uint64_t ns;
};

/* Keyed by function, status, reason and caller. The note is a URI. */
struct failure {
	struct row row;
	struct ranks ranks;
};

struct spill {
	struct row row;
	uint64_t vgprs, sgprs, scratch_bytes;
};

struct function {
	struct row row;
	uint64_t failed, total_ns, max_ns;
};

void hsa_summary_init(struct hsa_summary *hsa)
{
	/* Apart, so that a flood of objects cannot hide a failure. */
	hsa->objects.quota = hsa->libraries.quota = hsa->spills.quota = &hsa->code_quota;
	hsa->functions.quota = hsa->failures.quota = &hsa->call_quota;
	hsa->loaders.quota = &hsa->loader_quota;
	hsa->latest_loads.quota = &hsa->latest_quota;
}

static void add_failed_load(struct hsa_summary *hsa, const struct event *call)
{
	const struct key key = { .texts = { event_text(call, "function"),
					    event_text(call, "status"), event_text(call, "reason"),
					    event_text(call, "caller") } };
	struct failure *failure = table_get(&hsa->failures, &key, sizeof(*failure));

	hsa->failed_loads++;
	if (!failure)
		return;
	if (!failure->row.count++)
		table_set_note(&hsa->failures, &failure->row, event_text(call, "uri"));
	ranks_add(&failure->ranks, call->rank);
}

static struct latest_load *latest_load(struct hsa_summary *hsa, const struct event *event,
				       uint64_t process)
{
	return cache_get(&hsa->latest_loads, &(struct key){ .numbers = { process, event->tid } },
			 sizeof(struct latest_load));
}

static void add_time(struct hsa_summary *hsa, struct latest_load *load, uint64_t ns)
{
	hsa->load_ns += ns;
	load->ns += ns;
	if (load->library)
		load->library->total_ns += ns;
	if (load->object) {
		load->object->total_ns += ns;
		load->object->max_ns = MAX(load->object->max_ns, load->ns);
	}
}

/* It is the freeze that copies code to the GPU. Of several objects, the last gets all its time. */
static void add_freeze(struct hsa_summary *hsa, const struct event *call, uint64_t process)
{
	struct latest_load *load = latest_load(hsa, call, process);

	if (load->row.count)
		add_time(hsa, load, event_amount(call, "duration_ns"));
	load->row.count = 0;
}

static void add_call(struct hsa_summary *hsa, const struct event *call, uint64_t process)
{
	const struct key key = { .texts = { event_text(call, "function") } };
	struct function *function = table_get(&hsa->functions, &key, sizeof(*function));
	uint64_t ns = event_amount(call, "duration_ns");
	bool failed = event_has_failed(call);

	hsa->calls++;
	hsa->failed_calls += failed;
	if (value_bool(&call->fields, "load_failed"))
		add_failed_load(hsa, call);
	if (!strcmp(key.texts[0] ?: "", "hsa_executable_freeze"))
		add_freeze(hsa, call, process);
	if (!function)
		return;
	function->row.count++;
	function->failed += failed;
	function->total_ns += ns;
	function->max_ns = MAX(function->max_ns, ns);
}

/* @agent is NULL to ask about the whole process. */
static bool is_new_loader(struct hsa_summary *hsa, const struct object *object, uint64_t process,
			  const char *agent)
{
	const struct key key = { { process, (uintptr_t)object }, { agent } };
	struct row *row = cache_get(&hsa->loaders, &key, sizeof(*row));

	return !row->count++;
}

static struct object *add_object(struct hsa_summary *hsa, const struct event *load,
				 uint64_t process)
{
	const char *file = event_text(load, "object"), *uri = event_text(load, "uri");
	uint64_t file_size = event_amount(load, "object_size");
	__auto_free char *agent = xformat("%#jx", (uintmax_t)value_address(&load->fields, "agent"));
	const struct key key = { { file ? 0 : file_size },
				 { file, file || file_size ? NULL : uri,
				   event_text(load, "target") } };
	struct object *object = table_get(&hsa->objects, &key, sizeof(*object));

	if (!object)
		return NULL;
	if (!object->row.count++)
		table_set_note(&hsa->objects, &object->row, uri);
	object->size = event_amount(load, "size");
	object->file_size = file_size;
	object->kernels = event_amount(load, "kernels");
	object->processes += is_new_loader(hsa, object, process, NULL);
	/* Of an object that was there before us, the GPU is not known. */
	object->places +=
		is_new_loader(hsa, object, process, agent) || value_bool(&load->fields, "existing");
	return object;
}

static struct library *add_library(struct hsa_summary *hsa, const struct event *load)
{
	const char *uri = event_text(load, "uri") ?: "";
	const char *path = starts_with(uri, "file://") ? uri + strlen("file://") : "memory";
	__auto_free char *name = xformat("%.*s", (int)strcspn(path, "#"), path);
	struct library *library =
		table_get(&hsa->libraries, &(struct key){ .texts = { name } }, sizeof(*library));

	if (!library)
		return NULL;
	library->row.count++;
	library->bytes += event_amount(load, "size");
	library->kernels += event_amount(load, "kernels");
	return library;
}

static void add_load(struct hsa_summary *hsa, const struct event *load, uint64_t process)
{
	struct latest_load *latest = latest_load(hsa, load, process);

	hsa->loads++;
	hsa->bytes += event_amount(load, "size");
	latest->row.count = 1;
	latest->object = add_object(hsa, load, process);
	latest->library = add_library(hsa, load);
	latest->ns = 0;
	add_time(hsa, latest, event_amount(load, "duration_ns"));
}

static void add_kernel(struct hsa_summary *hsa, const struct event *kernel)
{
	const struct key key = { .texts = { event_text(kernel, "name") } };
	uint64_t vgprs = event_amount(kernel, "vgpr_spills");
	uint64_t sgprs = event_amount(kernel, "sgpr_spills");
	uint64_t scratch = event_amount(kernel, "scratch_bytes");
	struct spill *spill = vgprs || sgprs || scratch >= SCRATCH_NOTABLE ?
				      table_get(&hsa->spills, &key, sizeof(*spill)) :
				      NULL;

	hsa->kernels++;
	if (!spill)
		return;
	spill->vgprs = MAX(spill->vgprs, vgprs);
	spill->sgprs = MAX(spill->sgprs, sgprs);
	spill->scratch_bytes = MAX(spill->scratch_bytes, scratch);
}

bool hsa_summary_add(struct hsa_summary *hsa, const struct event *event, uint64_t process)
{
	if (event_is(event, "hsa.call"))
		add_call(hsa, event, process);
	else if (event_is(event, "hsa.load"))
		add_load(hsa, event, process);
	else if (event_is(event, "hsa.kernel"))
		add_kernel(hsa, event);
	else if (event_is(event, "hsa.unload"))
		hsa->unloads++;
	else
		return false;
	return true;
}

static uint64_t object_time(const void *row)
{
	return ((const struct object *)row)->total_ns;
}

static uint64_t object_size(const void *row)
{
	return ((const struct object *)row)->size;
}

/* Every rank loads an object once for each GPU. Loads beyond that are the waste. */
static uint64_t object_reloads(const void *row)
{
	const struct object *object = row;

	return object->row.count - object->places + (object->processes > 1);
}

static uint64_t library_time(const void *row)
{
	return ((const struct library *)row)->total_ns;
}

/* In words of a lane. Spilled registers that went to scratch count twice. */
static uint64_t spilled_words(const void *row)
{
	const struct spill *spill = row;

	return spill->vgprs + spill->sgprs + spill->scratch_bytes / sizeof(uint32_t);
}

static uint64_t function_time(const void *row)
{
	return ((const struct function *)row)->total_ns;
}

static void describe_objects(struct table *objects, uint64_t (*score)(const void *row),
			     uint64_t min_score, struct value *list)
{
	table_sort(objects, score);
	table_for_listed(const struct object, object, objects) {
		struct value *entry;

		if (score(object) < min_score)
			continue;
		entry = value_add_object(list, NULL);
		value_add_string(entry, "uri", object->row.note);
		value_add_string(entry, "object", object->row.key.texts[0]);
		value_add_string(entry, "target", object->row.key.texts[2]);
		value_add_uint(entry, "size", object->size);
		value_add_uint(entry, "kernels", object->kernels);
		value_add_uint(entry, "loads", object->row.count);
		value_add_uint(entry, "processes", object->processes);
		value_add_uint(entry, "total_ns", object->total_ns);
		value_add_uint(entry, "max_ns", object->max_ns);
	}
}

/* A load whose bytes were missed is taken for an object of that size that is known. */
static uint64_t count_objects(const struct table *objects)
{
	struct quota quota = {};
	struct table sizes = { .quota = &quota };
	uint64_t count = 0;

	table_for_each(const struct object, object, objects)
		if (object->row.key.texts[0])
			table_count(&sizes, &(struct key){ .numbers = { object->file_size } }, 1);
	table_for_each(const struct object, object, objects)
		count += object->row.key.texts[0] || !object->file_size ||
			 !table_find(&sizes, &(struct key){ .numbers = { object->file_size } });
	table_clear(&sizes);
	return count;
}

static void describe_libraries(struct table *libraries, struct value *list)
{
	table_sort(libraries, library_time);
	table_for_listed(const struct library, library, libraries) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "library", library->row.key.texts[0]);
		value_add_uint(entry, "loads", library->row.count);
		value_add_uint(entry, "bytes", library->bytes);
		value_add_uint(entry, "kernels", library->kernels);
		value_add_uint(entry, "total_ns", library->total_ns);
	}
}

static void describe_failures(struct table *failures, struct value *list)
{
	table_sort(failures, NULL);
	table_for_listed(const struct failure, failure, failures) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "function", failure->row.key.texts[0]);
		value_add_string(entry, "status", failure->row.key.texts[1]);
		value_add_string(entry, "reason", failure->row.key.texts[2]);
		value_add_string(entry, "caller", failure->row.key.texts[3]);
		value_add_string(entry, "uri", failure->row.note);
		value_add_uint(entry, "count", failure->row.count);
		value_add_ranks(entry, "ranks", &failure->ranks);
	}
}

static void describe_spills(struct table *spills, struct value *list)
{
	table_sort(spills, spilled_words);
	table_for_listed(const struct spill, spill, spills) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "name", spill->row.key.texts[0]);
		value_add_uint(entry, "vgpr_spills", spill->vgprs);
		value_add_uint(entry, "sgpr_spills", spill->sgprs);
		value_add_uint(entry, "scratch_bytes", spill->scratch_bytes);
	}
}

static void describe_functions(struct table *functions, struct value *list)
{
	table_sort(functions, function_time);
	table_for_listed(const struct function, function, functions) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "function", function->row.key.texts[0]);
		value_add_uint(entry, "calls", function->row.count);
		value_add_uint(entry, "failed", function->failed);
		value_add_uint(entry, "total_ns", function->total_ns);
		value_add_uint(entry, "mean_ns", function->total_ns / function->row.count);
		value_add_uint(entry, "max_ns", function->max_ns);
	}
}

void hsa_summary_describe(struct hsa_summary *hsa, struct value *section)
{
	value_add_uint(section, "calls", hsa->calls);
	value_add_uint(section, "failed_calls", hsa->failed_calls);
	value_add_uint(section, "loads", hsa->loads);
	value_add_uint(section, "failed_loads", hsa->failed_loads);
	value_add_uint(section, "unloads", hsa->unloads);
	value_add_uint(section, "distinct_objects", count_objects(&hsa->objects));
	value_add_uint(section, "kernels", hsa->kernels);
	value_add_uint(section, "bytes", hsa->bytes);
	value_add_uint(section, "load_ns", hsa->load_ns);
	describe_objects(&hsa->objects, object_size, 0,
			 value_add_array(section, "largest_objects"));
	describe_objects(&hsa->objects, object_time, 0,
			 value_add_array(section, "slowest_objects"));
	describe_objects(&hsa->objects, object_reloads, 1,
			 value_add_array(section, "repeated_objects"));
	describe_libraries(&hsa->libraries, value_add_array(section, "libraries"));
	describe_failures(&hsa->failures, value_add_array(section, "load_failures"));
	describe_spills(&hsa->spills, value_add_array(section, "spilling_kernels"));
	describe_functions(&hsa->functions, value_add_array(section, "functions"));
}

void hsa_summary_free(struct hsa_summary *hsa)
{
	table_for_each(struct failure, failure, &hsa->failures)
		free(failure->ranks.items);
	table_clear(&hsa->objects);
	table_clear(&hsa->libraries);
	table_clear(&hsa->loaders);
	table_clear(&hsa->latest_loads);
	table_clear(&hsa->failures);
	table_clear(&hsa->spills);
	table_clear(&hsa->functions);
}
