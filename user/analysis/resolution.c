// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/resolution.h"

#include <uthash.h>

#include "event/json.h"
#include "event/meaning.h"
#include "inspect/gpu/code_object.h"

/* A load's holders lie side by side. */
struct open_load {
	struct load_key {
		uint64_t recording, pid, base;
	} key;
	size_t first, end;
	UT_hash_handle hh;
};

void resolution_begin(struct resolution *resolution)
{
	struct query *queries = resolution->queries.items;
	size_t kept = 0;

	sort_by_first_word(queries, resolution->queries.count, sizeof(*queries));
	vec_for_each(query, &resolution->queries)
		if (!kept || queries[kept - 1].address != query->address)
			queries[kept++] = *query;
	resolution->queries.count = kept;
}

/* Also of another answer, as it has the same fields. */
static struct event *new_answer(const struct event *load)
{
	static const char *const copied[] = { "uri", "target", "object" };
	struct event *answer = event_new("resolved");

	answer->mono_ns = load->mono_ns;
	answer->real_ns = load->real_ns;
	answer->host = event_keep(answer, load->host);
	answer->pid = load->pid;
	answer->tid = load->tid;
	answer->comm = event_keep(answer, load->comm);
	answer->rank = load->rank;
	answer->job = event_keep(answer, load->job);
	value_add_address(&answer->fields, "base", value_address(&load->fields, "base"));
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		value_add_string(&answer->fields, copied[i], event_text(load, copied[i]));
	value_add_bool(&answer->fields, "existing", value_bool(&load->fields, "existing"));
	return answer;
}

static struct open_load *find_open(const struct resolution *resolution, const struct load_key *key)
{
	struct open_load *open;

	HASH_FIND(hh, resolution->open_loads, key, sizeof(*key), open);
	return open;
}

static struct load_key key_of(const struct event *event, size_t recording)
{
	return (struct load_key){ recording, event->pid, value_address(&event->fields, "base") };
}

/* Of the latest load. */
static struct holder *add_holder(struct resolution *resolution, uint64_t address, size_t recording)
{
	struct load_key key = key_of(resolution->latest, recording);
	struct open_load *open = find_open(resolution, &key);
	struct holder *holder = vec_add(&resolution->holders);

	*holder = (struct holder){ address, key.base, recording,
				   .answer = new_answer(resolution->latest) };
	value_add_address(&holder->answer->fields, "address", address);
	if (!open) {
		open = xcopy(&(struct open_load){ .key = key }, sizeof(*open));
		HASH_ADD(hh, resolution->open_loads, key, sizeof(key), open);
	}
	open->first = resolution->latest_first;
	open->end = resolution->holders.count;
	return holder;
}

static void take_load(struct resolution *resolution, const struct event *load, size_t recording)
{
	uint64_t base = value_address(&load->fields, "base"), size = event_amount(load, "size");
	struct query *queries = resolution->queries.items;

	event_free(resolution->latest);
	resolution->latest = new_answer(load);
	resolution->latest_first = resolution->holders.count;
	for (size_t i = count_up_to(queries, resolution->queries.count, sizeof(*queries), base - 1);
	     i < resolution->queries.count && queries[i].address - base < size; i++) {
		queries[i].is_held = true;
		add_holder(resolution, queries[i].address, recording);
	}
	resolution->latest_end = resolution->holders.count;
}

static void name_holder(struct holder *holder, const struct event *kernel, uint64_t start)
{
	free(holder->kernel);
	holder->kernel = xstring(event_text(kernel, "name") ?: "");
	holder->is_descriptor = start != value_address(&kernel->fields, "address");
	holder->offset = holder->address - start;
}

static void name_holders(struct resolution *resolution, const struct event *kernel, uint64_t start,
			 uint64_t size)
{
	size_t count = resolution->latest_end - resolution->latest_first;
	struct holder *holders =
		count ? resolution->holders.items + resolution->latest_first : NULL;

	for (size_t i = count_up_to(holders, count, sizeof(*holders), start - 1);
	     i < count && holders[i].address - start < size; i++)
		name_holder(&holders[i], kernel, start);
}

static void take_kernel(struct resolution *resolution, const struct event *kernel, size_t recording)
{
	uint64_t address = value_address(&kernel->fields, "address");
	uint64_t descriptor = value_address(&kernel->fields, "descriptor");
	bool is_wanted = false;
	struct holder *holder;

	if (!resolution->latest || resolution->latest->pid != kernel->pid)
		return;
	name_holders(resolution, kernel, address, event_amount(kernel, "size"));
	name_holders(resolution, kernel, descriptor, KERNEL_DESCRIPTOR_SIZE);
	vec_for_each(name, &resolution->names)
		if (code_name_matches(name->pattern, event_text(kernel, "name") ?: "",
				      event_text(kernel, "symbol") ?: ""))
			is_wanted = name->is_held = true;
	if (!is_wanted)
		return;
	holder = add_holder(resolution, address, recording);
	name_holder(holder, kernel, address);
	value_add_address(&holder->answer->fields, "descriptor", descriptor);
}

static void take_unload(struct resolution *resolution, const struct event *unload, size_t recording)
{
	struct load_key key = key_of(unload, recording);
	struct open_load *open = find_open(resolution, &key);
	struct buf time = {};

	if (!open)
		return;
	json_put_time(&time, unload->real_ns);
	for (size_t i = open->first; i < open->end; i++)
		value_add_string(&resolution->holders.items[i].answer->fields, "unloaded",
				 buf_string(&time));
	buf_free(&time);
	HASH_DEL(resolution->open_loads, open);
	free(open);
}

void resolution_take(struct resolution *resolution, const struct event *event, size_t recording)
{
	if (resolution->pid && event->pid != resolution->pid)
		return;
	if (event_is(event, "hsa.load"))
		take_load(resolution, event, recording);
	else if (event_is(event, "hsa.kernel"))
		take_kernel(resolution, event, recording);
	else if (event_is(event, "hsa.unload"))
		take_unload(resolution, event, recording);
}

uint64_t resolution_complete(const struct holder *holder, const struct code_object *object)
{
	uint64_t address =
		holder->address - holder->base + (object ? object->summary->header.start : 0);
	const struct code_function *function = object ? code_function_at(object, address) : NULL;
	struct value *fields = &holder->answer->fields;

	if (object && !function)
		function = code_kernel_described_at(object, address);
	if (function) {
		bool is_descriptor = address - function->address >= function->size;
		const struct code_line *line;

		value_add_string(fields, "name", object->strings + function->name);
		value_add_string(fields, "kind",
				 is_descriptor	      ? "descriptor" :
				 function->descriptor ? "kernel" :
							"function");
		value_add_uint(fields, "offset",
			       address -
				       (is_descriptor ? function->descriptor : function->address));
		address = is_descriptor ? function->address : address;
		line = code_line_at(object, function, address);
		if (line) {
			value_add_string(fields, "file", object->strings + line->file);
			value_add_uint(fields, "line", line->line);
		}
		return address;
	}
	if (holder->kernel) {
		value_add_string(fields, "name", holder->kernel);
		value_add_string(fields, "kind", holder->is_descriptor ? "descriptor" : "kernel");
		value_add_uint(fields, "offset", holder->offset);
	}
	return 0;
}

void resolution_free(struct resolution *resolution)
{
	vec_for_each(holder, &resolution->holders) {
		event_free(holder->answer);
		free(holder->kernel);
	}
	free(resolution->holders.items);
	hash_for_each_removed(open, resolution->open_loads)
		free(open);
	event_free(resolution->latest);
	free(resolution->queries.items);
	free(resolution->names.items);
}
