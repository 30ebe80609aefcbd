// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/hsa.h"

#include "event/meaning.h"
#include "analysis/ranks.h"

/* Keyed by content where that is known, else by URI, and by target. The note is a URI. */
struct object {
	struct row row;
	uint64_t size, kernels, processes, total_ns, max_ns;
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
	hsa->objects.quota = hsa->spills.quota = &hsa->code_quota;
	hsa->functions.quota = hsa->failures.quota = &hsa->call_quota;
	hsa->loaders.quota = &hsa->loader_quota;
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

static void add_call(struct hsa_summary *hsa, const struct event *call)
{
	const struct key key = { .texts = { event_text(call, "function") } };
	struct function *function = table_get(&hsa->functions, &key, sizeof(*function));
	uint64_t ns = event_amount(call, "duration_ns");
	bool failed = event_has_failed(call);

	hsa->calls++;
	hsa->failed_calls += failed;
	if (value_bool(&call->fields, "load_failed"))
		add_failed_load(hsa, call);
	if (!function)
		return;
	function->row.count++;
	function->failed += failed;
	function->total_ns += ns;
	function->max_ns = MAX(function->max_ns, ns);
}

static bool is_new_loader(struct hsa_summary *hsa, const struct object *object, uint64_t process)
{
	const struct key key = { .numbers = { process, (uintptr_t)object } };
	struct row *row = cache_get(&hsa->loaders, &key, sizeof(*row));

	return !row->count++;
}

static void add_load(struct hsa_summary *hsa, const struct event *load, uint64_t process)
{
	const char *file = event_text(load, "object"), *uri = event_text(load, "uri");
	const struct key key = { .texts = { file, file ? NULL : uri, event_text(load, "target") } };
	struct object *object = table_get(&hsa->objects, &key, sizeof(*object));
	uint64_t ns = event_amount(load, "duration_ns");

	hsa->loads++;
	hsa->bytes += event_amount(load, "size");
	hsa->load_ns += ns;
	if (!object)
		return;
	if (!object->row.count++)
		table_set_note(&hsa->objects, &object->row, uri);
	object->size = event_amount(load, "size");
	object->kernels = event_amount(load, "kernels");
	object->processes += is_new_loader(hsa, object, process);
	object->total_ns += ns;
	object->max_ns = MAX(object->max_ns, ns);
}

static void add_kernel(struct hsa_summary *hsa, const struct event *kernel)
{
	const struct key key = { .texts = { event_text(kernel, "name") } };
	uint64_t vgprs = event_amount(kernel, "vgpr_spills");
	uint64_t sgprs = event_amount(kernel, "sgpr_spills");
	struct spill *spill = vgprs || sgprs ? table_get(&hsa->spills, &key, sizeof(*spill)) : NULL;

	hsa->kernels++;
	if (!spill)
		return;
	spill->vgprs = MAX(spill->vgprs, vgprs);
	spill->sgprs = MAX(spill->sgprs, sgprs);
	spill->scratch_bytes = MAX(spill->scratch_bytes, event_amount(kernel, "scratch_bytes"));
}

bool hsa_summary_add(struct hsa_summary *hsa, const struct event *event, uint64_t process)
{
	if (event_is(event, "hsa.call"))
		add_call(hsa, event);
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

/* Every rank loads an object once. Loads beyond that are the waste. */
static uint64_t object_reloads(const void *row)
{
	const struct object *object = row;

	return object->row.count - object->processes + (object->row.count > 1);
}

static uint64_t spilled_registers(const void *row)
{
	const struct spill *spill = row;

	return spill->vgprs + spill->sgprs;
}

static uint64_t function_time(const void *row)
{
	return ((const struct function *)row)->total_ns;
}

static void describe_objects(struct table *objects, uint64_t (*score)(const void *row),
			     uint64_t min_loads, struct value *list)
{
	table_sort(objects, score);
	table_for_listed(const struct object, object, objects) {
		struct value *entry;

		if (object->row.count < min_loads)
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
	table_sort(spills, spilled_registers);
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
	value_add_uint(section, "distinct_objects", HASH_COUNT(hsa->objects.rows));
	value_add_uint(section, "kernels", hsa->kernels);
	value_add_uint(section, "bytes", hsa->bytes);
	value_add_uint(section, "load_ns", hsa->load_ns);
	describe_objects(&hsa->objects, object_size, 1,
			 value_add_array(section, "largest_objects"));
	describe_objects(&hsa->objects, object_time, 1,
			 value_add_array(section, "slowest_objects"));
	describe_objects(&hsa->objects, object_reloads, 2,
			 value_add_array(section, "repeated_objects"));
	describe_failures(&hsa->failures, value_add_array(section, "load_failures"));
	describe_spills(&hsa->spills, value_add_array(section, "spilling_kernels"));
	describe_functions(&hsa->functions, value_add_array(section, "functions"));
}

void hsa_summary_free(struct hsa_summary *hsa)
{
	table_for_each(struct failure, failure, &hsa->failures)
		free(failure->ranks.items);
	table_clear(&hsa->objects);
	table_clear(&hsa->loaders);
	table_clear(&hsa->failures);
	table_clear(&hsa->spills);
	table_clear(&hsa->functions);
}
