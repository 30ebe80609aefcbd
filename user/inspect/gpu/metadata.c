// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/gpu/metadata.h"

#include <msgpack.h>

#include "inspect/gpu/kernel.h"

#define TARGET_KEY "amdhsa.target"

static const char *const metric_keys[METRIC_COUNT] = {
	[METRIC_VGPRS] = ".vgpr_count",
	[METRIC_SGPRS] = ".sgpr_count",
	[METRIC_VGPR_SPILLS] = ".vgpr_spill_count",
	[METRIC_SGPR_SPILLS] = ".sgpr_spill_count",
	[METRIC_LDS] = ".group_segment_fixed_size",
	[METRIC_SCRATCH] = ".private_segment_fixed_size",
	[METRIC_AGPRS] = ".agpr_count",
};

static const msgpack_object *member(const msgpack_object *map, const char *key,
				    msgpack_object_type type)
{
	for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
		const msgpack_object_kv *pair = &map->via.map.ptr[i];

		if (pair->key.type == MSGPACK_OBJECT_STR && pair->key.via.str.size == strlen(key) &&
		    !memcmp(pair->key.via.str.ptr, key, strlen(key)))
			return pair->val.type == type ? &pair->val : NULL;
	}
	return NULL;
}

/* Allocated, or NULL. */
static char *string_member(const msgpack_object *map, const char *key)
{
	const msgpack_object *value = member(map, key, MSGPACK_OBJECT_STR);

	return value ? strndup(value->via.str.ptr, value->via.str.size) : NULL;
}

static int64_t number_member(const msgpack_object *map, const char *key)
{
	const msgpack_object *value = member(map, key, MSGPACK_OBJECT_POSITIVE_INTEGER);

	return value && value->via.u64 <= INT64_MAX ? value->via.i64 : METRIC_UNKNOWN;
}

static void read_kernel(const msgpack_object *kernel, struct metadata_visitor *visitor)
{
	__auto_free char *descriptor = string_member(kernel, ".symbol");
	int64_t metrics[METRIC_COUNT];

	for (int i = 0; i < METRIC_COUNT; i++)
		metrics[i] = number_member(kernel, metric_keys[i]);
	if (descriptor)
		visitor->kernel(descriptor, metrics, visitor->context);
	else
		visitor->is_damaged = true;
}

/* Of a triple such as amdgcn-amd-amdhsa--gfx90a:xnack-. */
static void name_target(const msgpack_object *triple, char target[TARGET_NAME_SIZE])
{
	const msgpack_object_str *text =
		triple && triple->type == MSGPACK_OBJECT_STR ? &triple->via.str : NULL;
	const char *start = text ? memmem(text->ptr, text->size, "gfx", 3) : NULL;

	if (start)
		snprintf(target, TARGET_NAME_SIZE, "%.*s", (int)(text->ptr + text->size - start),
			 start);
}

static void read_root(const msgpack_object *root, struct metadata_visitor *visitor)
{
	const msgpack_object *kernels = member(root, "amdhsa.kernels", MSGPACK_OBJECT_ARRAY);

	name_target(member(root, TARGET_KEY, MSGPACK_OBJECT_STR), visitor->target);
	visitor->is_damaged |= !kernels;
	for (uint32_t i = 0; kernels && i < kernels->via.array.size; i++)
		read_kernel(&kernels->via.array.ptr[i], visitor);
}

void metadata_read(const void *note, size_t size, void *visitor)
{
	msgpack_unpacked unpacked;

	msgpack_unpacked_init(&unpacked);
	if (msgpack_unpack_next(&unpacked, note, size, NULL) == MSGPACK_UNPACK_SUCCESS)
		read_root(&unpacked.data, visitor);
	else
		((struct metadata_visitor *)visitor)->is_damaged = true;
	msgpack_unpacked_destroy(&unpacked);
}

static void put_parameters(const msgpack_object *kernel, struct buf *found)
{
	const msgpack_object *list = member(kernel, ".args", MSGPACK_OBJECT_ARRAY);

	for (uint32_t i = 0; list && i < list->via.array.size; i++) {
		const msgpack_object *entry = &list->via.array.ptr[i];
		struct kernel_parameter parameter = { .offset = number_member(entry, ".offset"),
						      .size = number_member(entry, ".size") };
		__auto_free char *kind = string_member(entry, ".value_kind");
		__auto_free char *name = string_member(entry, ".name");
		__auto_free char *type = string_member(entry, ".type_name");

		if (!kind || starts_with(kind, "hidden_"))
			continue;
		copy_string(parameter.kind, kind);
		copy_string(parameter.name, name ?: "");
		copy_string(parameter.type, type ?: "");
		buf_put(found, &parameter, sizeof(parameter));
	}
}

void metadata_find_parameters(const void *note, size_t size, void *search)
{
	const struct parameter_search *wanted = search;
	const msgpack_object *kernels = NULL;
	msgpack_unpacked unpacked;

	msgpack_unpacked_init(&unpacked);
	if (msgpack_unpack_next(&unpacked, note, size, NULL) == MSGPACK_UNPACK_SUCCESS)
		kernels = member(&unpacked.data, "amdhsa.kernels", MSGPACK_OBJECT_ARRAY);
	for (uint32_t i = 0; kernels && i < kernels->via.array.size && !wanted->found->size; i++) {
		__auto_free char *descriptor = string_member(&kernels->via.array.ptr[i], ".symbol");

		if (descriptor && !strcmp(descriptor, wanted->descriptor))
			put_parameters(&kernels->via.array.ptr[i], wanted->found);
	}
	msgpack_unpacked_destroy(&unpacked);
}

void metadata_find_target(const void *bytes, size_t size, char target[TARGET_NAME_SIZE])
{
	const char *key = memmem(bytes, size, TARGET_KEY, strlen(TARGET_KEY));
	size_t at = key ? key - (const char *)bytes + strlen(TARGET_KEY) : size;
	msgpack_unpacked value;

	msgpack_unpacked_init(&value);
	if (msgpack_unpack_next(&value, bytes, size, &at) == MSGPACK_UNPACK_SUCCESS)
		name_target(&value.data, target);
	msgpack_unpacked_destroy(&value);
}
