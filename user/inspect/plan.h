/* SPDX-License-Identifier: BSD-2-Clause */
/* A plan: where one runtime's probes go in one file. A planner builds it inside the inspector. */
#pragma once

#include "inspect/scan.h"
#include "records.h"

#define PLAN_PROBES_MAX 96
#define PLAN_MISSING_MAX 24
#define PLAN_NOTES_SIZE 8192
#define PROBE_NAME_SIZE 80
#define HAND_LOCATIONS_MAX 16

enum located_by {
	BY_SYMBOL,
	BY_DEBUG_FILE,
	BY_RELOCATION,
	BY_SCAN,
	BY_HAND,
	BY_TARGET
};

struct planned_probe {
	char name[PROBE_NAME_SIZE];
	uint64_t offset; /* in the file */
	uint64_t function_offset;
	struct site site;
	uint32_t code; /* the bytes that the breakpoint replaces */
	uint8_t located_by;
	bool is_at_entry; /* and so in the way of a debugger's breakpoint */
	bool is_return_instruction; /* of the function of that name */
};

struct plan {
	uint32_t runtime, probe_count, missing_count;
	char product[64], build_id[BUILD_ID_TEXT_SIZE];
	bool is_program; /* the runtime is linked into an executable */
	struct planned_probe probes[PLAN_PROBES_MAX];
	struct {
		char name[PROBE_NAME_SIZE], remedy[160];
	} missing[PLAN_MISSING_MAX];
	/* What else the runtime wants to know of this library when it decodes a record. */
	uint64_t notes[PLAN_NOTES_SIZE / sizeof(uint64_t)];
};

/* The user's and the kernel's say in a plan. */
struct plan_options {
	uint32_t runtimes; /* a bit each */
	bool return_probes_are_safe;
	bool is_late; /* a program is running in the library already */
	uint32_t location_count;
	struct {
		char name[PROBE_NAME_SIZE];
		uint64_t address;
	} locations[HAND_LOCATIONS_MAX];
};

struct planner {
	struct elf_file *file;
	const struct plan_options *options;
	struct plan *plan;
	/* Each probe that is added gets these as they are then. */
	uint64_t params[SITE_PARAM_WORDS];
	struct elf_file debug;
	bool looked_for_debug;
};

struct located {
	uint64_t address; /* 0 if it was not found */
	enum located_by by;
};

/* A function that the file exports or names. */
struct located plan_locate(struct planner *planner, const char *symbol);
/* A hidden function: as the user gave it, by symbol, or in a debug file. A scan may follow. */
struct located plan_locate_hidden(struct planner *planner, const char *name, const char *symbol);
/* A variable, in the form that data_address() takes in a probe, or 0. */
uint64_t plan_variable(struct planner *planner, const char *symbol, uint64_t *size);
/* The same for one that another file defines. */
uint64_t plan_imported_variable(struct planner *planner, const char *name);

/* Whether RETURN_INSTRUCTIONS would see every return of the function. */
bool plan_can_probe_returns(struct planner *planner, uint64_t function);
/* Names the library, with the version that a variable of it holds, if there is one. */
void plan_product(struct planner *planner, const char *name, const char *version_symbol);

/* Probes a function's entry, or lists it as missing. */
void plan_function(struct planner *planner, const char *name, uint16_t op, struct located where,
		   enum return_kind returns);
/* Probes an instruction that a scan has decoded. */
void plan_instruction(struct planner *planner, const char *name, uint16_t op, uint64_t address);
/* Probes each use of @text in @function, as a compiler may copy a branch. False for none. */
bool plan_string_uses(struct planner *planner, const char *name, uint16_t op, uint64_t function,
		      const char *text);
void plan_missing(struct planner *planner, const char *name, const char *remedy);

/* Makes an inspector's answer safe to use. Returns false if it makes no sense. */
bool plan_validate(struct plan *plan);
const char *plan_located_by(const struct planned_probe *probe);
