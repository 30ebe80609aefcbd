/* SPDX-License-Identifier: BSD-2-Clause */
/* What the decoder keeps of a process that has events. For the decoder's thread. */
#pragma once

#include "base/text.h"
#include "event/event.h"
#include "trace/plug/plug.h"
#include "trace/process/origin.h"
#include "trace/process/process.h"

/* The blobs of one thread's latest hit. */
struct blobs {
	pid_t tid;
	uint64_t time;
	struct buf slots[BLOB_SLOTS];
	UT_hash_handle hh;
};

struct decoder_process {
	struct decoder *decoder;
	struct traced_process *traced;
	uint64_t since;
	struct origin origin;
	/* The process's file system, with the user whom the probes found. It owns nothing. */
	struct fs_context fs;
	void *states[RUNTIME_MAX];
	struct blobs *blobs;
	struct decoder_process *prev, *next;
};

/* The process that had this pid at @time, made if need be. */
struct decoder_process *decoder_process_find(struct decoder *decoder, pid_t pid, uint64_t time);
struct decoder_process *decoder_process_of(struct decoder *decoder, struct traced_process *traced,
					   uint64_t time);
void decoder_process_introduce(struct decoder_process *process,
			       const struct process_record *record);
/* A runtime's own state of the process, at first zeroed. */
void *decoder_process_state(struct decoder_process *process, unsigned int runtime);
/* An event with the time, thread and name of @record. */
struct event *decoder_process_event(const struct decoder_process *process,
				    const struct record *record, const char *type);

void decoder_process_add_blob(struct decoder_process *process, const struct blob_record *record);
/* Those that belong to @record, or NULL. */
struct blobs *decoder_process_blobs(const struct decoder_process *process,
				    const struct record *record);

void decoder_processes_exit(struct decoder *decoder, const struct exit_record *record);
/* All records from before @time have been decoded. */
void decoder_processes_tick(struct decoder *decoder, uint64_t time);
/* Returns how many processes there were in all that mapped a runtime. */
uint64_t decoder_processes_end(struct decoder *decoder);
