// SPDX-License-Identifier: BSD-2-Clause
/* A call's arguments and results. */
#include "runtime/hsa/hsa.h"

#define INFO_PREFIX "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_"
#define INFO_URI_LENGTH 11

static const char *const kinds[] = { NULL, "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_PROGRAM",
				     "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT" };
static const char *const storage_types[] = { "HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_NONE",
					     "HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE",
					     "HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY" };

static const struct attribute {
	const char *name;
	enum parameter_type type;
	const char *const *names; /* three, for an int that is an enumeration */
} attributes[] = {
	[1] = { INFO_PREFIX "EXECUTABLE", PARAMETER_ADDRESS, NULL },
	{ INFO_PREFIX "KIND", PARAMETER_INT, kinds },
	{ INFO_PREFIX "AGENT", PARAMETER_ADDRESS, NULL },
	{ INFO_PREFIX "CODE_OBJECT_STORAGE_TYPE", PARAMETER_INT, storage_types },
	{ INFO_PREFIX "CODE_OBJECT_STORAGE_MEMORY_BASE", PARAMETER_ADDRESS, NULL },
	{ INFO_PREFIX "CODE_OBJECT_STORAGE_MEMORY_SIZE", PARAMETER_SIZE, NULL },
	{ INFO_PREFIX "CODE_OBJECT_STORAGE_FILE", PARAMETER_INT, NULL },
	{ INFO_PREFIX "LOAD_DELTA", PARAMETER_ADDRESS, NULL },
	{ INFO_PREFIX "LOAD_BASE", PARAMETER_ADDRESS, NULL },
	{ INFO_PREFIX "LOAD_SIZE", PARAMETER_SIZE, NULL },
	{ INFO_PREFIX "URI_LENGTH", PARAMETER_INT, NULL },
	{ INFO_PREFIX "URI", PARAMETER_TEXT, NULL },
};

struct segment_descriptor {
	uint64_t agent, executable;
	uint32_t storage_type;
	uint64_t storage_base, storage_size, storage_offset, segment_base, segment_size;
};

_Static_assert(sizeof(struct segment_descriptor) == HSA_SEGMENT_DESCRIPTOR_SIZE,
	       "as in the header");

static const struct attribute *attribute_of(uint32_t number)
{
	return number && number < ARRAY_SIZE(attributes) ? &attributes[number] : NULL;
}

static void add_number(struct value *parent, const char *key, enum parameter_type type,
		       const char *const *names, uint64_t value)
{
	if (names && (uint32_t)value < ARRAY_SIZE(kinds) && names[(uint32_t)value])
		value_add_string(parent, key, names[(uint32_t)value]);
	else if (type == PARAMETER_INT || type == PARAMETER_ATTRIBUTE)
		value_add_int(parent, key, (int32_t)value);
	else if (type == PARAMETER_SIZE)
		value_add_uint(parent, key, value);
	else
		value_add_address(parent, key, value);
}

/* The loader writes no NUL, so the text runs on into whatever the buffer held before. */
static void add_uri(const struct hit *hit, struct value *out, uint64_t object)
{
	const struct hsa_state *state = hit->state;
	const char *text = hit_text(hit);
	size_t length = state->measured_object == object ? state->uri_length : 0;

	for (const struct loaded_object *loaded = state->loaded;
	     loaded && text && state->measured_object != object; loaded = loaded->hh.next)
		if (starts_with(text, loaded->uri))
			length = MAX(length, strlen(loaded->uri));
	if (text && length)
		value_add_format(out, "value", "%.*s", (int)MIN(length, HSA_URI_SIZE), text);
}

static void add_info(const struct hit *hit, struct value *out)
{
	const struct hsa_call_record *record = (const void *)hit->record;
	const struct attribute *attribute = attribute_of(record->args[1]);
	struct hsa_state *state = hit->state;

	if (attribute && attribute->type == PARAMETER_TEXT)
		add_uri(hit, out, record->args[0]);
	if (!attribute || !record->has_out)
		return;
	add_number(out, "value", attribute->type, attribute->names, record->out);
	if (attribute == &attributes[INFO_URI_LENGTH]) {
		state->measured_object = record->args[0];
		state->uri_length = (uint32_t)record->out;
	}
}

static void add_segments(const struct hit *hit, struct value *out)
{
	size_t size;
	const struct segment_descriptor *segment = hit_blob(hit, BLOB_DATA, &size);
	struct value *list = segment ? value_add_array(out, "segment_descriptors") : NULL;

	for (; segment && size >= sizeof(*segment); size -= sizeof(*segment), segment++) {
		struct value *fields = value_add_object(list, NULL);

		value_add_address(fields, "agent", segment->agent);
		value_add_address(fields, "executable", segment->executable);
		add_number(fields, "code_object_storage_type", PARAMETER_INT, storage_types,
			   segment->storage_type);
		value_add_address(fields, "code_object_storage_base", segment->storage_base);
		value_add_uint(fields, "code_object_storage_size", segment->storage_size);
		value_add_uint(fields, "code_object_storage_offset", segment->storage_offset);
		value_add_address(fields, "segment_base", segment->segment_base);
		value_add_uint(fields, "segment_size", segment->segment_size);
	}
}

static void add_parameters(const struct hit *hit, const struct hsa_function *function,
			   struct value *fields)
{
	const struct hsa_call_record *record = (const void *)hit->record;
	struct value *args = value_add_object(fields, "args"),
		     *out = value_add_object(fields, "out");

	for (size_t i = 0; i < ARGUMENT_MAX && function->parameters[i].name; i++) {
		enum parameter_type type = function->parameters[i].type;
		const char *name = function->parameters[i].name;

		if (type == PARAMETER_TEXT)
			value_add_string(args, name, hit_text(hit));
		else if (type == PARAMETER_ATTRIBUTE && attribute_of(record->args[i]))
			value_add_string(args, name, attribute_of(record->args[i])->name);
		else
			add_number(args, name, type, NULL, record->args[i]);

		if (type == PARAMETER_OUT_INFO)
			add_info(hit, out);
		else if (type >= PARAMETER_OUT_ADDRESS && record->has_out)
			add_number(out, name, type == PARAMETER_OUT_SIZE ? PARAMETER_SIZE : type,
				   NULL, record->out);
	}
	if (function->action == HSA_QUERY_SEGMENTS)
		add_segments(hit, out);
}

/* HIP looks at a program's own fat binaries during whichever of its functions is called first. */
static const char *hip_function(const struct stack *stack)
{
	const char *name = "HIP";

	for (size_t i = 0; stack && i < stack->frames.count; i++) {
		const struct frame *frame = &stack->frames.items[i];

		if (frame == stack->caller)
			break;
		if (frame->symbol && starts_with(frame->symbol + strspn(frame->symbol, "_"), "hip"))
			name = frame->symbol;
	}
	return name;
}

struct event *hsa_call_event(const struct hit *hit)
{
	const struct hsa_call_record *record = (const void *)hit->record;
	const struct hsa_function *function = &hsa_functions[record->head.op];
	const struct stack *stack = frames_unwind(hit);
	struct event *event = hit_event(hit, "hsa.call");

	value_add_string(&event->fields, "function",
			 function->home == IN_NEITHER ? hip_function(stack) : function->name);
	add_parameters(hit, function, &event->fields);
	if (record->has_status)
		hsa_add_status(hit, &event->fields);
	if (record->has_duration)
		value_add_uint(&event->fields, "duration_ns", record->duration);
	frames_add_stack(event, stack);
	return event;
}
