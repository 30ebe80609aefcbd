// SPDX-License-Identifier: BSD-2-Clause
/* A kernel's arguments, by the types that its metadata gives. */
#include "runtime/hsa/in_flight.h"

#define BYTES_SHOWN 256
/* A smaller word in a structure is a size or a count. */
#define POINTER_MIN 0x10000
/* No GPU has an allocation that large. */
#define DISTANCE_MAX (1024 * GIB)
#define PAGE_OFFSET_MASK 0xfff

static bool is_one_of(const char *type, const char *const *names)
{
	while (*names && strcmp(*names, type) != 0)
		names++;
	return *names;
}

static void add_scalar(struct value *fields, const struct kernel_parameter *parameter,
		       const void *bytes)
{
	static const char *const signed_types[] = { "char", "short", "int", "long", NULL };
	static const char *const unsigned_types[] = { "uchar", "ushort", "uint",
						      "ulong", "size_t", NULL };
	unsigned int unused_bits = 64 - 8 * parameter->size;
	union {
		uint64_t word;
		float narrow;
		double wide;
	} value = {};

	memcpy(&value, bytes, parameter->size);
	if (!strcmp(parameter->type, "float"))
		value_add_format(fields, "value", "%.9g", value.narrow);
	else if (!strcmp(parameter->type, "double"))
		value_add_format(fields, "value", "%.17g", value.wide);
	else if (is_one_of(parameter->type, signed_types))
		value_add_int(fields, "value", (int64_t)(value.word << unused_bits) >> unused_bits);
	else if (is_one_of(parameter->type, unsigned_types))
		value_add_uint(fields, "value", value.word);
	else
		value_add_address(fields, "value", value.word);
}

static void add_bytes(struct value *fields, const uint8_t *bytes, size_t size)
{
	struct buf digits = {};

	for (size_t i = 0; i < MIN(size, BYTES_SHOWN); i++)
		buf_printf(&digits, "%02x", bytes[i]);
	value_add_string(fields, "bytes", buf_string(&digits));
	buf_free(&digits);
}

/* Nothing marks the pointers within a structure, so each of its words is tried. */
static void compare(struct nearest_argument *nearest, const struct kernel_parameter *parameter,
		    const uint8_t *bytes, const struct value *kernel, const struct value *argument)
{
	uint64_t least = strcmp(parameter->kind, "global_buffer") ? POINTER_MIN : 0, word;

	for (size_t at = -parameter->offset % sizeof(word); at + sizeof(word) <= parameter->size;
	     at += sizeof(word)) {
		uint64_t distance;

		memcpy(&word, bytes + at, sizeof(word));
		/* The driver gives only the page of a fault. */
		if (word < least || word > (nearest->address | PAGE_OFFSET_MASK))
			continue;
		distance = nearest->address - MIN(word, nearest->address);
		if (distance < (nearest->kernel ? nearest->distance : DISTANCE_MAX))
			*nearest = (struct nearest_argument){ nearest->address, kernel, argument,
							      word, distance };
	}
}

void hsa_add_arguments(struct value *kernel, const parameter_list *parameters,
		       const struct buf *arguments, struct nearest_argument *nearest)
{
	struct value *list = value_add_array(kernel, "arguments");

	vec_for_each(parameter, parameters) {
		struct value *fields = value_add_object(list, NULL);
		const uint8_t *bytes;

		value_add_uint(fields, "index", parameter - parameters->items);
		value_add_string(fields, "name", *parameter->name ? parameter->name : NULL);
		value_add_string(fields, "type", *parameter->type ? parameter->type : NULL);
		value_add_string(fields, "kind", parameter->kind);
		value_add_uint(fields, "size", parameter->size);
		if (!parameter->size || parameter->offset > arguments->size ||
		    parameter->size > arguments->size - parameter->offset)
			continue;
		bytes = (const uint8_t *)arguments->data + parameter->offset;
		if (parameter->size <= sizeof(uint64_t))
			add_scalar(fields, parameter, bytes);
		else
			add_bytes(fields, bytes, parameter->size);
		if (nearest)
			compare(nearest, parameter, bytes, kernel, fields);
	}
}
