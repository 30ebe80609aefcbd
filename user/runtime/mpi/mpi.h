/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the MPI runtime share. */
#pragma once

#include "mpi_records.h"
#include "runtime/runtime.h"

enum mpi_family {
	FAMILY_OPEN_MPI,
	FAMILY_MPICH,
	FAMILY_STANDARD_ABI,
	FAMILY_COUNT
};

struct mpi_class {
	const char *name;
	uint8_t values[FAMILY_COUNT]; /* 0 where a family has no such class */
	const char *mpich_key; /* under which MPICH keeps the class's text */
};

#define MPI_CLASS_COUNT 65
extern const struct mpi_class mpi_classes[MPI_CLASS_COUNT];

/* A plan's notes. */
struct mpi_notes {
	uint32_t family;
	/* From MPICH 4.2, a bit in a program's own code says whether the class is its own too. */
	bool marks_added_classes;
	bool speaks_pmix; /* MPICH, which can then run under Open MPI's launcher */
	char class_texts[MPI_CLASS_COUNT][96]; /* MPICH's, not necessarily terminated */
};

_Static_assert(sizeof(struct mpi_notes) <= PLAN_NOTES_SIZE, "the notes must fit");

static inline const struct mpi_notes *mpi_notes(const struct plan *plan)
{
	return (const void *)plan->notes;
}

/* classes.c. NULL for a class that the standard does not define. */
const struct mpi_class *mpi_find_class(const struct plan *plan, int value);

/* The planners. */
/* Whether the library was built with the standard's numbers for classes and handles. */
bool mpi_has_standard_abi(const struct elf_file *file);
void mpi_plan_calls(struct planner *planner, enum mpi_op abort_op);
/* Probes MPI_NAME, if the file has it. */
void mpi_plan_call(struct planner *planner, const char *name, enum mpi_op op,
		   enum return_kind returns);
bool mpi_plan_open_mpi(struct planner *planner);
bool mpi_plan_mpich(struct planner *planner);
bool mpi_can_locate(const char *name);

/* An error that is waiting to see whether it is fatal. See pending_error.c. */
struct pending_error {
	struct event *event;
	uint64_t cpu_ticks, moved_on_at;
	bool was_looked_at;
};

/* What the counted errors of a storm have in common with its samples. See storm.c. */
struct known_storm {
	struct storm_key key;
	struct record head;
	char *function, *class, *message, *communicator, *caller;
	int code;
	bool has_code, may_turn_fatal;
	uint64_t reported;
};

/* A class or code that the program has added to MPICH, which keeps its own table hidden. */
struct added_code {
	int code, class;
	char *text;
	UT_hash_handle hh;
};

struct mpi_state {
	bool is_initialised, is_finalised;
	VEC(struct pending_error) pending;
	VEC(struct known_storm) storms;
	struct added_code *added;
	/* The latest error that had a text, for a binding that raises it. */
	int last_code;
	char *last_message;
	char *init_failure; /* in Open MPI's words, ahead of the error that says no more */
	int last_cause; /* its place in MPICH's ring, plus one */
};

/* describe.c. Adds all fields of an error but `fatal`, `count` and the stack. */
void mpi_describe_error(const struct hit *hit, const struct stack *stack, struct value *fields);
void mpi_add_class(const struct plan *plan, struct value *fields, const char *key, int class);
void mpi_add_communicator(const struct hit *hit, struct value *fields);

/* mpich_codes.c */
void mpich_describe_code(const struct hit *hit, struct value *fields);
/* Where the error was last passed on, such as "MPI_FILE_OPEN". Allocated, or NULL. */
char *mpich_outermost_function(const struct hit *hit);
/* @class may be MPI_UNKNOWN and @text NULL. */
void mpich_note_added(struct mpi_state *state, int code, int class, const char *text);
void mpich_forget_added(struct mpi_state *state);

/* pending_error.c */
void mpi_add_pending(struct mpi_state *state, struct event *event);
/* Takes out the thread's pending error, or returns NULL. */
struct event *mpi_take_pending(struct mpi_state *state, int tid);
/* Emits those that have been survived by @time, which with FOREVER is all. */
void mpi_release_pending(struct mpi_state *state, uint64_t time);

/* storm.c */
void mpi_note_sample(const struct hit *hit, const struct event *event, const struct stack *stack);
/* Emits what has been counted by @time, which with FOREVER is all. */
void mpi_report_counts(struct decoder_process *process, struct mpi_state *state, uint64_t time);
/* The thread's latest error was counted, and has now got a record of its own after all. */
void mpi_uncount(struct mpi_state *state, uint32_t tid);
void mpi_forget_storms(struct mpi_state *state);
