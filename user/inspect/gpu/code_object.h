/* SPDX-License-Identifier: BSD-2-Clause */
/* What an AMDGPU code object holds, as plain data. */
#pragma once

#include "inspect/inspector.h"

#define TARGET_NAME_SIZE 64
#define METRIC_UNKNOWN (-1)

enum code_format {
	CODE_NOT_ELF,
	CODE_HOST_ELF, /* an ELF file, but not for an AMD GPU */
	CODE_UNLINKED,
	CODE_LINKED,
	CODE_BUNDLE,
	CODE_COMPRESSED_BUNDLE,
};

/* All that the first kilobytes of a file tell. */
struct code_header {
	uint32_t format; /* enum code_format */
	uint32_t version;
	char target[TARGET_NAME_SIZE]; /* "gfx90a:xnack-"; empty if it is unknown to us */
	uint32_t machine; /* the number behind the target */
	uint64_t start, size; /* of what is loaded */
	char bundle_targets[1024]; /* separated by spaces */
};

enum kernel_metric {
	METRIC_VGPRS,
	METRIC_SGPRS,
	METRIC_VGPR_SPILLS,
	METRIC_SGPR_SPILLS,
	METRIC_LDS,
	METRIC_SCRATCH,
	METRIC_AGPRS,
	METRIC_COUNT,
};

/* Addresses count from the object's load delta. Names are offsets into the strings. */
struct code_function {
	uint64_t address, size, file_offset;
	uint64_t descriptor; /* 0 for a helper function */
	int64_t metrics[METRIC_COUNT];
	uint32_t symbol, name;
};

#define KERNEL_DESCRIPTOR_SIZE 64

struct code_line {
	uint64_t address;
	uint32_t file, line; /* the line is 0 for code that belongs to none */
};

/* The answer of inspect_code_object(): this, the functions, the lines and the strings. */
struct code_summary {
	struct code_header header;
	uint64_t function_count, line_count, strings_size;
	uint64_t is_damaged; /* some of it could not be read */
};

struct code_object {
	const struct code_summary *summary;
	const struct code_function *functions; /* both sorted by address */
	const struct code_line *lines;
	const char *strings;
	struct buf storage;
};

/* One load of a code object. */
struct code_image {
	const struct code_object *object;
	uint64_t delta;
	int fd; /* its bytes */
};

inspect_fn inspect_code_object;
/* Answers with a struct code_header, for the input's file or else its data. */
inspect_fn inspect_code_header;
/* Writes, to the second file, an ELF file of the loaded image that the first file holds. */
inspect_fn inspect_rebuild_image;
/* Returns 0 if the second file's constant segments are those of the image in the first. */
inspect_fn inspect_match_image;

/* Asks the inspector and checks its answer. */
int code_object_read(struct inspector *inspector, int fd, struct code_object *object);
/* The checking alone. Takes over @answer. */
int code_object_adopt(struct code_object *object, struct buf *answer);
void code_object_free(struct code_object *object);
/* Pass a file, or -1 and bytes. */
int code_header_read(struct inspector *inspector, int fd, const void *bytes, size_t size,
		     struct code_header *header);

/* The function whose code holds @address, or NULL. */
const struct code_function *code_function_at(const struct code_object *object, uint64_t address);
/* The kernel whose descriptor holds @address, or NULL. It looks at each in turn. */
const struct code_function *code_kernel_described_at(const struct code_object *object,
						     uint64_t address);
/* The line of @address in the function, or NULL. */
const struct code_line *code_line_at(const struct code_object *object,
				     const struct code_function *function, uint64_t address);
/* The lines that cover a function's code. Returns how many. */
size_t code_function_lines(const struct code_object *object, const struct code_function *function,
			   const struct code_line **first);

/* @pattern is a part of either, or with wildcards, stands for all of one. NULL matches any. */
bool code_name_matches(const char *pattern, const char *name, const char *symbol);
