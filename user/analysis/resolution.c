// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/resolution.h"

#include "event/json.h"
#include "event/meaning.h"
#include "inspect/gpu/code_object.h"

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

static struct event *new_answer(const struct event *load, uint64_t address)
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
	value_add_address(&answer->fields, "address", address);
	value_add_address(&answer->fields, "base", value_address(&load->fields, "base"));
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		value_add_string(&answer->fields, copied[i], event_text(load, copied[i]));
	value_add_bool(&answer->fields, "existing", value_bool(&load->fields, "existing"));
	return answer;
}

static void take_load(struct resolution *resolution, const struct event *load, size_t recording)
{
	uint64_t base = value_address(&load->fields, "base"), size = event_amount(load, "size");
	struct query *queries = resolution->queries.items;

	for (size_t i = count_up_to(queries, resolution->queries.count, sizeof(*queries), base - 1);
	     i < resolution->queries.count && queries[i].address - base < size; i++) {
		queries[i].is_held = true;
		*vec_add(&resolution->holders) =
			(struct holder){ queries[i].address, base, recording,
					 .answer = new_answer(load, queries[i].address) };
	}
}

static void take_kernel(struct holder *holder, const struct event *kernel)
{
	uint64_t into_code = holder->address - value_address(&kernel->fields, "address");
	uint64_t into_descriptor = holder->address - value_address(&kernel->fields, "descriptor");

	if (holder->kernel || (into_code >= event_amount(kernel, "size") &&
			       into_descriptor >= KERNEL_DESCRIPTOR_SIZE))
		return;
	holder->kernel = xstring(event_text(kernel, "name") ?: "");
	holder->is_descriptor = into_descriptor < KERNEL_DESCRIPTOR_SIZE;
	holder->offset = holder->is_descriptor ? into_descriptor : into_code;
}

static void take_unload(struct holder *holder, const struct event *unload)
{
	struct buf time = {};

	holder->is_unloaded = true;
	json_put_time(&time, unload->real_ns);
	value_add_string(&holder->answer->fields, "unloaded", buf_string(&time));
	buf_free(&time);
}

void resolution_take(struct resolution *resolution, const struct event *event, size_t recording)
{
	bool is_kernel = event_is(event, "hsa.kernel");

	if (resolution->pid && event->pid != resolution->pid)
		return;
	if (event_is(event, "hsa.load"))
		take_load(resolution, event, recording);
	if (!is_kernel && !event_is(event, "hsa.unload"))
		return;
	for (size_t i = resolution->first_open; i < resolution->holders.count; i++) {
		struct holder *holder = &resolution->holders.items[i];

		if (!holder->is_unloaded && holder->answer->pid == event->pid &&
		    holder->recording == recording) {
			if (is_kernel)
				take_kernel(holder, event);
			else if (holder->base == value_address(&event->fields, "base"))
				take_unload(holder, event);
		}
		resolution->first_open += holder->is_unloaded && i == resolution->first_open;
	}
}

static void add_source_line(struct value *fields, const struct code_object *object,
			    const struct code_function *function, uint64_t address)
{
	const struct code_line *lines;
	size_t count = code_function_lines(object, function, &lines);

	count = count_up_to(lines, count, sizeof(*lines), address);
	if (!count || !lines[count - 1].line)
		return;
	value_add_string(fields, "file", object->strings + lines[count - 1].file);
	value_add_uint(fields, "line", lines[count - 1].line);
}

void resolution_complete(const struct holder *holder, const struct code_object *object)
{
	uint64_t address =
		holder->address - holder->base + (object ? object->summary->header.start : 0);
	const struct code_function *function = object ? code_function_at(object, address) : NULL;
	struct value *fields = &holder->answer->fields;

	for (size_t i = 0; object && !function && i < object->summary->function_count; i++)
		if (object->functions[i].descriptor &&
		    address - object->functions[i].descriptor < KERNEL_DESCRIPTOR_SIZE)
			function = &object->functions[i];
	if (function) {
		bool is_descriptor = address - function->address >= function->size;

		value_add_string(fields, "name", object->strings + function->name);
		value_add_string(fields, "kind",
				 is_descriptor	      ? "descriptor" :
				 function->descriptor ? "kernel" :
							"function");
		value_add_uint(fields, "offset",
			       address -
				       (is_descriptor ? function->descriptor : function->address));
		add_source_line(fields, object, function,
				is_descriptor ? function->address : address);
	} else if (holder->kernel) {
		value_add_string(fields, "name", holder->kernel);
		value_add_string(fields, "kind", holder->is_descriptor ? "descriptor" : "kernel");
		value_add_uint(fields, "offset", holder->offset);
	}
}

void resolution_free(struct resolution *resolution)
{
	vec_for_each(holder, &resolution->holders) {
		event_free(holder->answer);
		free(holder->kernel);
	}
	free(resolution->holders.items);
	free(resolution->queries.items);
}
