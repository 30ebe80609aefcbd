/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the HSA runtime share. */
#pragma once

#include "hsa_records.h"
#include "inspect/gpu/code_object.h"
#include "recording/spool.h"
#include "runtime/hsa/chore.h"
#include "runtime/hsa/queues.h"
#include "runtime/repeats.h"

extern const struct runtime hsa_runtime;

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
/* The first with this action. */
const struct hsa_function *hsa_function_for(enum hsa_action action);
enum return_kind hsa_return_kind(const struct hsa_function *function);
struct hsa_shape hsa_shape_of(const struct hsa_function *function);

/* A plan's notes. */
struct hsa_notes {
	uint64_t r_debug; /* as plan_variable() gives it; 0 in HIP */
	uint32_t newest_version; /* of the code objects that it loads */
};

/* plan.c */
bool hsa_plan(struct planner *planner);
/* Makes the function's shape the params of the probes to come, and returns its op. */
uint16_t hsa_select(struct planner *planner, const struct hsa_function *function);

/* plan_faults.c */
void hsa_plan_faults(struct planner *planner);
/* The variable that points to ROCr's Runtime object, as plan_variable() gives it, or 0. */
uint64_t hsa_locate_runtime(struct planner *planner);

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
	uint64_t node, delta, base, size, executable;
	char object[SPOOL_NAME_SIZE]; /* empty if it is not stored */
	uint64_t listed_at; /* when it was last seen in the list */
	UT_hash_handle hh;
	char uri[];
};

struct gpu {
	uint64_t agent;
	uint32_t index, node;
	char target[sizeof((struct hsa_gpu_record){}.target)]; /* as the runtime takes it to be */
	char pci_address[24];
	/*
	 * HSA_OVERRIDE_GFX_VERSION and what it hides, each empty where there is none or it is not
	 * known.
	 */
	char override[sizeof((struct hsa_gpu_record){}.override)], true_target[16];
};

struct hsa_state {
	struct partial_object *partials;
	VEC(struct pending_load) pending;
	struct loaded_object *loaded;
	struct waiting_event *backlog;
	size_t backlog_count;
	char *jitdump;
	VEC(struct gpu) gpus;
	struct seen_queues queues;
	struct repeats repeats;
	char *refusal; /* why HIP last refused GPU code, which explains its later errors */
	/* The program's latest query for the length of a URI, which comes without a NUL. */
	uint64_t measured_object, uri_length;
	/* A bit for each function of the loader table that is not where the plan has it. */
	uint32_t refuted;
	bool has_callback, has_faulted;
};

/* call.c */
struct event *hsa_call_event(const struct hit *hit);

/* table.c. Compares a loader table that the program has fetched with the plan. */
void hsa_check_table(const struct hit *hit);

/* reason.c. Adds `status`, and for a failure `reason` and its evidence. */
void hsa_add_status(const struct hit *hit, struct value *fields);
void hsa_add_status_name(struct value *fields, uint32_t status);

/* advice.c. Each writes whole sentences. */
bool hsa_read_header(const struct hit *hit, struct code_header *header);
/* For what is no linked code object. */
void hsa_explain_format(struct buf *why, const struct code_header *header);
/* For a load that ROCr has refused. Returns false if the object does not show why. */
bool hsa_explain_load(const struct hit *hit, struct value *fields, struct buf *why);
/* What to do about code for @targets, with spaces between, on a GPU. @gpu may be NULL. */
void hsa_advise_target(struct buf *why, const char *targets, const struct gpu *gpu,
		       const char *gpu_target);
bool hsa_targets_serve(const char *targets, const char *gpu_target);

/* hip.c */
bool hsa_is_hip_library(const char *path);
void hsa_explain_refusal(const struct hit *hit, struct value *fields, struct buf *why);
void hsa_report_hip_error(const struct hit *hit);

/* gpus.c. Those that find one return NULL where it is not known. */
void hsa_note_gpu(const struct hit *hit);
const struct gpu *hsa_gpu_of_agent(const struct hsa_state *state, uint64_t agent);
const struct gpu *hsa_gpu_of_node(const struct hsa_state *state, uint32_t node);
/* "GPU 0 (gfx90a at 0000:c1:00.0)". Allocated. */
char *hsa_name_gpu(const struct gpu *gpu);
/* Adds `gpu`, unless it is NULL. */
void hsa_add_gpu(struct value *fields, const struct gpu *gpu);

/* fault.c */
void hsa_report_fault(const struct hit *hit);
void hsa_watch_callback(const struct hit *hit);
/* For the exit record. Such a callback may have ended the process unseen. */
void hsa_admit_early_exit(const struct hit *hit);

/* in_flight.c */
void hsa_describe_thread(const struct hit *hit, const struct stack *stack, bool is_alive,
			 struct value *fields);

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
	bool is_rebuilt; /* from the runtime's copy, which has no lines */
};

void hsa_report_load(const struct hit *hit, struct frozen_object *frozen);
void hsa_note_added(const struct hit *hit);
void hsa_note_removed(const struct hit *hit);
/* Without a @cause, no events are made. */
void hsa_unload_all(const struct hit *hit, const char *cause);
/* Notes what has become known of the object. Both may be NULL. */
void hsa_complete_loaded(struct hsa_state *state, const struct frozen_object *frozen,
			 const struct code_header *header, const char *stored);
const struct loaded_object *hsa_loaded_at(const struct hsa_state *state, uint64_t address);

/* backlog.c */
/* Like emit(), for an event that may have to wait for a load before it. */
void hsa_emit(const struct hit *hit, struct event *event);
/* Takes over the object's load. */
void hsa_queue_load(const struct hit *hit, const struct frozen_object *frozen);
/* Emits what is ready, or with @wait, all. */
void hsa_work_off(struct decoder_process *process, struct hsa_state *state, bool wait);

/* load_event.c. Fills in @event and emits it, and then the kernels. */
void hsa_emit_load(const struct hit *hit, struct event *event, const struct frozen_object *frozen);

/* catalogue.c. What the object holds, valid until the next call; or NULL, which it admits. */
const struct code_object *hsa_describe_object(const struct hit *hit, int fd, const char *name,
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
