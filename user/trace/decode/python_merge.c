// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/python_merge.h"

#include <fnmatch.h>

#include "event/loss.h"
#include "inspect/python_frames.h"
#include "python_records.h"

struct named_place {
	struct python_place place;
	const char *name, *file;
};

struct merge {
	struct named_place places[PYTHON_DEPTH_MAX];
	size_t count, done;
	struct stack merged;
	const struct frame *runner; /* the latest C frame that has run any */
};

/* Every version's has this in its name, and so has the cold part that a compiler splits off. */
static bool is_interpreter_loop(const struct frame *frame)
{
	return frame->symbol && starts_with(frame->symbol, "_PyEval_EvalFrameDefault") &&
	       !frame->inlined;
}

static const char *take_text(const char **at, const char *end)
{
	const char *text = *at;

	*at = MIN(text + strlen(text) + 1, end);
	return *text ? text : NULL;
}

static void read_places(const struct hit *hit, struct merge *merge, struct buf *texts)
{
	struct inspect_request request = { .function = inspect_python_frames };
	const char *at, *end;

	request.data = hit_blob(hit, BLOB_PYTHON, &request.size);
	if (!request.data || inspector_ask(hit_inspector(hit), &request, texts))
		return;
	at = buf_string(texts);
	end = at + texts->size;
	while (merge->count < PYTHON_DEPTH_MAX &&
	       end - at >= (ssize_t)sizeof(struct python_place)) {
		struct named_place *named = &merge->places[merge->count++];

		memcpy(&named->place, at, sizeof(named->place));
		at += sizeof(named->place);
		named->name = take_text(&at, end);
		named->file = take_text(&at, end);
	}
}

/* The standard library is part of the interpreter, and the other two are language bindings. */
static bool is_library_file(const char *file)
{
	return !file || starts_with(file, "<frozen ") || !fnmatch("mpi4py/*", file, 0) ||
	       strstr(file, "/mpi4py/") || strstr(file, "/torch/distributed/") ||
	       (!fnmatch("*/lib*/python3.[0-9]*/*", file, 0) && !strstr(file, "-packages/"));
}

/* Adds the places up to @end as calls that @runner is making. */
static void add_places(struct merge *merge, size_t end, const struct frame *runner)
{
	for (; merge->done < end; merge->done++) {
		const struct named_place *named = &merge->places[merge->done];

		*vec_add(&merge->merged.frames) = (struct frame){
			.address = runner->address,
			.file_offset = runner->file_offset,
			.module = runner->module,
			.build_id = runner->build_id,
			.sp = runner->sp,
			.interrupted_sp = runner->interrupted_sp,
			.symbol = named->name,
			.file = named->file,
			.line = named->place.line,
			.is_python = true,
			.is_internal = is_library_file(named->file),
		};
		merge->runner = runner;
	}
}

/*
 * Where the places end that @frame runs. The interpreter keeps a mark on the C stack for each run
 * of its loop, which finds it even in a part that has no name. Python 3.9 keeps none.
 */
static size_t end_of_run(const struct merge *merge, const struct frame *frame, uint64_t frame_end)
{
	for (size_t i = merge->done; i < merge->count; i++) {
		const struct python_place *place = &merge->places[i].place;

		if (place->is_raised)
			return merge->count;
		if (place->c_stack ? place->c_stack >= frame->sp && place->c_stack < frame_end :
				     (place->is_entry || i + 1 == merge->count) &&
					     is_interpreter_loop(frame))
			return i + 1;
		if (place->is_entry && !place->c_stack)
			break;
	}
	return merge->done;
}

static void interleave(struct merge *merge, const struct stack *stack)
{
	const struct frame *first = stack->frames.items, *end = first + stack->frames.count;

	/* A function and the calls that are inlined into it go together. */
	for (const struct frame *frame = first; frame < end; frame++) {
		if (frame->inlined && frame + 1 < end)
			continue;
		add_places(merge, end_of_run(merge, frame, frame + 1 < end ? frame[1].sp : 0),
			   frame);
		while (first <= frame)
			*vec_add(&merge->merged.frames) = *first++;
	}
	/* The C stack was cut short. */
	add_places(merge, merge->count, merge->runner ?: end - 1);
}

/*
 * The interpreter may go by any name. An extension module that has no lines says less than the
 * Python line that called it.
 */
static void mark_interpreter(struct stack *stack, const char *module)
{
	vec_for_each(frame, &stack->frames) {
		const char *symbol = frame->symbol ?: "";

		if (!frame->is_python)
			frame->is_internal |=
				strstr(frame->module, "/lib-dynload/") ||
				(frame->module == module &&
				 (!frame->file || starts_with(symbol, "Py") ||
				  starts_with(symbol, "_Py"))) ||
				(!frame->file && (strstr(frame->module, ".cpython-") ||
						  strstr(frame->module, ".abi3.")));
	}
}

static void admit_missing_frames(struct decoder_process *process, const struct stack *stack)
{
	vec_for_each(frame, &stack->frames) {
		if (process->lacks_python_frames || !is_interpreter_loop(frame))
			continue;
		process->lacks_python_frames = true;
		loss_admit(
			"stack", process->traced->pid,
			"a stack of process %d has C frames only: its Python frames could not be read (see accelsnoop check %s)",
			process->traced->pid, frame->module);
	}
}

void python_merge(const struct hit *hit, struct stack *stack, struct buf *texts)
{
	__auto_free struct merge *merge = NULL;
	size_t size;

	if (hit_blob(hit, BLOB_PYTHON, &size)) {
		merge = xzalloc(sizeof(*merge));
		read_places(hit, merge, texts);
	}
	if (!merge || !merge->count) {
		admit_missing_frames(hit->process, stack);
		return;
	}
	interleave(merge, stack);
	mark_interpreter(&merge->merged, merge->runner->module);
	free(stack->frames.items);
	stack->frames = merge->merged.frames;
	stack->is_whole &= merge->places[merge->count - 1].place.is_outermost;
}
