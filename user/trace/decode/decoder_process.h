/* SPDX-License-Identifier: BSD-2-Clause */
/* What the decoder keeps of a process that has events. For the decoder's thread. */
#pragma once

#include "base/text.h"
#include "ending_records.h"
#include "event/event.h"
#include "trace/decode/blobs.h"
#include "trace/plug/plug.h"
#include "trace/process/origin.h"
#include "trace/process/process.h"

struct decoder_process {
	struct decoder *decoder;
	struct traced_process *traced;
	uint64_t since, first_hit_at;
	uint32_t runtimes_hit; /* a bit for each */
	struct origin origin;
	/* The process's file system, with the user whom the probes found. It owns nothing. */
	struct fs_context fs;
	void *states[RUNTIME_MAX];
	struct blobs *blobs;
	struct ending *ending; /* NULL until there is evidence of one */
	struct watched_process *watched; /* for stalls */
	bool has_fs, is_introduced, is_announced;
	bool lacks_python_frames; /* and that has been admitted */
	bool is_existing; /* it was running before tracing began */
	bool has_no_runtime; /* a rank that has ended before it got that far */
	struct decoder_process *prev, *next;
};

/*
 * The process that @record is of, made if need be. NULL for one that is of no interest after all.
 */
struct decoder_process *decoder_process_find(struct decoder *decoder, const struct record *record);
/* For any thread. Has the kernel take the evidence of its end, even if it never hits a probe. */
void decoder_process_follow(pid_t pid);
/* Takes on a process that maps a runtime, and has been followed. */
void decoder_process_found(struct decoder *decoder, struct traced_process *traced);
struct decoder_process *decoder_process_of(struct decoder *decoder, struct traced_process *traced,
					   uint64_t time);
void decoder_process_introduce(struct decoder_process *process,
			       const struct process_record *record);
/* A runtime's own state of the process, at first zeroed. */
void *decoder_process_state(struct decoder_process *process, unsigned int runtime);
/* A bit for each runtime that it had mapped at @time. */
uint32_t decoder_process_runtimes(const struct decoder_process *process, uint64_t time);
/* Has the runtimes settle their states. */
void decoder_process_depart(struct decoder_process *process, const struct record *record,
			    enum departure why);
/* An event with the time, thread and name of @record. `process.start` comes before the first. */
struct event *decoder_process_event(struct decoder_process *process, const struct record *record,
				    const char *type);

void decoder_processes_exit(struct decoder *decoder, const struct exit_record *record);
/* All records from before @time have been decoded. */
void decoder_processes_tick(struct decoder *decoder, uint64_t time);
/* Returns how many processes there were in all that mapped a runtime. */
uint64_t decoder_processes_end(struct decoder *decoder);
