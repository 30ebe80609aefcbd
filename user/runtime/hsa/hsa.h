/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the HSA runtime share. */
#pragma once

#include "hsa_records.h"
#include "inspect/gpu/code_object.h"
#include "recording/spool.h"
#include "runtime/runtime.h"

enum parameter_type {
	PARAMETER_ADDRESS, /* or a handle */
	PARAMETER_SIZE,
	PARAMETER_INT,
	PARAMETER_ATTRIBUTE,
	PARAMETER_TEXT,
	PARAMETER_OBJECT, /* a code object or its reader */
	PARAMETER_AGENT,
	PARAMETER_OUT_ADDRESS,
	PARAMETER_OUT_SIZE,
	PARAMETER_OUT_INFO,
};

enum function_home {
	IN_LOADER_TABLE,
	IN_ROCR_EXPORTS,
	IN_HIP_EXPORTS,
	IN_NEITHER
};

struct hsa_function {
	const char *name;
	enum function_home home;
	enum hsa_action action;
	struct {
		const char *name;
		enum parameter_type type;
	} parameters[ARGUMENT_MAX];
};

/* functions.c. A probe's op is its row. The loader table's come first, in its order. */
extern const struct hsa_function hsa_functions[];
extern const size_t hsa_function_count;
struct hsa_shape hsa_shape_of(const struct hsa_function *function);

/* A plan's notes. */
struct hsa_notes {
	uint64_t r_debug; /* as plan_variable() gives it; 0 in HIP */
};

/* plan.c */
bool hsa_plan(struct planner *planner);

struct held_file {
	int fd;
	uint64_t offset;
};

/* A code object between its load call and its freeze. */
struct pending_load {
	uint64_t executable, agent, address, size, duration;
	char uri[sizeof((struct hsa_load_record){}.uri)];
	bool is_late; /* taken at the freeze, when the buffer may have been reused */
	struct spool *bytes; /* NULL if they did not all arrive */
	struct held_file *file; /* then they may be here */
	struct code_header *header; /* and this may still be known */
};

struct loaded_object {
	uint64_t node, delta, base, executable;
	uint64_t listed_at; /* when it was last seen in the list */
	UT_hash_handle hh;
	char uri[];
};

/* The bytes of the load that a thread is in the middle of. */
struct partial_object {
	uint32_t tid;
	uint64_t time;
	struct spool *bytes;
};

struct hsa_state {
	VEC(struct partial_object) partials;
	VEC(struct pending_load) pending;
	struct loaded_object *loaded;
	char *jitdump;
	/* The program's latest query for the length of a URI, which comes without a NUL. */
	uint64_t measured_object, uri_length;
	/* A bit for each function of the loader table that is not where the plan has it. */
	uint32_t refuted;
};

/* call.c */
struct event *hsa_call_event(const struct hit *hit);

/* table.c. Compares a loader table that the program has fetched with the plan. */
void hsa_check_table(const struct hit *hit);

/* reason.c. Adds `status`, and for a failure `reason` and its evidence. */
void hsa_add_status(const struct hit *hit, struct value *fields);

/* partial_object.c */
void hsa_take_piece(const struct hit *hit);
void hsa_copy_object(const struct hit *hit);
/* The bytes that came during the call of this @duration that @record ends, or NULL. */
struct spool *hsa_take_partial(struct hsa_state *state, const struct record *record,
			       uint64_t duration);
void hsa_drop_partials(struct hsa_state *state);

/* pending.c */
void hsa_note_load(const struct hit *hit);
/* Moves out the load that a frozen object came from. Returns false if none is known. */
bool hsa_take_pending(struct hsa_state *state, uint64_t executable, const char *uri,
		      struct pending_load *load);
void hsa_free_load(struct pending_load *load);
void hsa_drop_pending(struct hsa_state *state, uint64_t executable);
void hsa_drop_all_pending(struct hsa_state *state);

/* loaded.c */
struct frozen_object {
	uint64_t node, delta;
	const char *uri; /* may be NULL */
	struct pending_load load; /* taken over */
	bool is_existing;
};

void hsa_report_load(const struct hit *hit, struct frozen_object *frozen);
void hsa_note_added(const struct hit *hit);
void hsa_note_removed(const struct hit *hit);
/* Without a @cause, no events are made. */
void hsa_unload_all(const struct hit *hit, const char *cause);

/* catalogue.c. What the object holds, valid until the next call; or a warning and NULL. */
const struct code_object *hsa_describe_object(struct inspector *inspector, struct spool *bytes,
					      const char *uri);

/* fetch.c. Gets an object that no probe has sent, from the running process or its file. */
struct fetcher {
	struct inspector *inspector;
	const struct fs_context *fs;
	int memory; /* /proc/PID/mem, or -1 */
};

int hsa_open_memory(pid_t pid);
/* Holds the file that is mapped at the load's address, if it still starts with these bytes. */
void hsa_hold_mapped_file(const struct hit *hit, struct pending_load *load, const void *start,
			  size_t size);
/* Makes the load's bytes of that file. */
void hsa_copy_held_file(struct pending_load *load);
/* Sets the load's bytes, or if there are too many, its size. */
void hsa_fetch_object(const struct fetcher *fetcher, struct frozen_object *frozen);

/* scan_existing.c */
void hsa_scan_existing(const struct existing_process *existing);
