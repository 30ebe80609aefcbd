// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/caller.h"

/* Each list holds beginnings of names. */
/* clang-format off */
static const char *const system_modules[] = {
	"[", "ld-", "libc.so", "libc-2", "libc.musl", "libm.so", "libm-2", "libmvec", "libpthread",
	"libdl.so", "libdl-2", "librt.so", "librt-2", "libgcc_s", "libunwind", "libatomic", "libffi",
	"libstdc++", "libc++", "libasan", "libubsan", "libgomp", "libomp.", "libiomp5",
	"libgfortran", "libquadmath", "libflang", "libnvf", "libifcore", "libifport", "libintlc",
	"libimf", "libsvml", "libpython", "python2", "python3",
	/* MPI's transports have threads of their own, with no frame of MPI in them. */
	"libevent", "libpmix", "libucs.", "libucp.", "libuct", "libfabric", "libibverbs", "libpsm",
	NULL,
};

/* For when these libraries are linked into the program. */
static const char *const system_symbols[] = {
	"__libc_", "__GI_", "__assert", "__pthread_kill", "__run_exit_handlers", "__restore_rt",
	"__cxa_", "__cxxabiv1::", "__gnu_cxx::__verbose", "_Unwind_", "std::terminate",
	"std::__throw_", "_gfortran", "for__", "for_stop", NULL,
};
/* clang-format on */

static const char *const system_functions[] = {
	"_start", "abort", "raise", "gsignal", "pthread_kill", "exit", "_exit", "_Exit", NULL,
};

static bool starts_with_any(const char *text, const char *const *list)
{
	for (; *list; list++)
		if (*text == **list && starts_with(text, *list))
			return true;
	return false;
}

static bool is_listed(const char *text, const char *const *list)
{
	while (*list && strcmp(text, *list) != 0)
		list++;
	return *list;
}

static bool is_system_code(const struct frame *frame)
{
	return starts_with_any(basename(frame->module), system_modules) ||
	       (frame->symbol && (starts_with_any(frame->symbol, system_symbols) ||
				  is_listed(frame->symbol, system_functions)));
}

/* Templates and fortified functions are compiled into the program. */
static bool is_from_system_header(const struct frame *frame)
{
	return frame->file && strstr(frame->file, "/include/") &&
	       (strstr(frame->file, "/c++/") || strstr(frame->file, "/bits/"));
}

static bool is_owned(const struct frame *frame, const struct plan *plan)
{
	const struct runtime *runtime = runtimes[plan->runtime];

	return runtime->owns_frame && runtime->owns_frame(frame, plan);
}

/* A library that is linked into the executable cannot be told from the program by its module. */
static void mark_runtime(struct stack *stack, const struct plan *plan, const char *module)
{
	vec_for_each(frame, &stack->frames)
		frame->is_runtime |=
			(!plan->is_program && frame->module == module) || is_owned(frame, plan);
}

static void mark_runtimes(const struct hit *hit, struct stack *stack)
{
	const struct frame *probed = hit->plan ? stack->frames.items : NULL;

	if (probed) {
		mark_runtime(stack, hit->plan, probed->module);
		vec_for_each(frame, &stack->frames)
			frame->is_runtime |= frame->address == probed->address;
	}
	LOCK_PROCESSES();

	vec_for_each(mapping, &hit->process->traced->mappings)
		if (mapping->file->library && mapping_is_live(mapping, hit->record->time))
			vec_for_each(plan, &mapping->file->library->plans)
				mark_runtime(stack, plan, mapping->file->path);
}

/* What is inlined into a function that is not the user's is not the user's either. */
static void mark_internal(struct stack *stack)
{
	struct frame *frames = stack->frames.items;
	bool is_inside = false, is_in_runtime = false;

	for (size_t i = stack->frames.count; i--;) {
		struct frame *frame = &frames[i];

		/* python_merge() has judged it, and its module is only the interpreter's. */
		if (frame->is_python) {
			frame->is_runtime = false;
			continue;
		}
		is_in_runtime = frame->is_runtime |= frame->inlined && is_in_runtime;
		is_inside = is_in_runtime || (frame->inlined && is_inside) || is_system_code(frame);
		frame->is_internal |= is_inside || is_from_system_header(frame);
	}
	/* That is _start, which a stripped program does not name. */
	if (stack->is_whole && stack->frames.count > 1 &&
	    frames[stack->frames.count - 2].is_internal)
		frames[stack->frames.count - 1].is_internal = true;
}

static bool has_user_frame_in(const struct frame *from, const struct frame *end, const char *module)
{
	while (from < end && (from->is_internal || from->module != module))
		from++;
	return from < end;
}

/*
 * A runtime calls into libraries of its own, such as its transports, and into the user's callbacks.
 * A callback is in the program, or in a library that is also on the way to the runtime.
 */
static void mark_helpers_of_runtimes(struct stack *stack)
{
	struct frame *end = stack->frames.items + stack->frames.count, *outermost = NULL;

	vec_for_each(frame, &stack->frames)
		outermost = frame->is_runtime ? frame : outermost;
	for (struct frame *frame = stack->frames.items; outermost && frame < outermost; frame++)
		if (!frame->is_internal && !frame->is_python &&
		    strstr(basename(frame->module), ".so") &&
		    !has_user_frame_in(outermost, end, frame->module))
			frame->is_internal = true;
}

/* Where the user's code was when the signal came says more than the handler that ends it. */
static void mark_signal_handlers(struct stack *stack)
{
	struct frame *frames = stack->frames.items, *end = frames + stack->frames.count;
	struct frame *interrupted = frames, *last_user_frame = frames;

	vec_for_each(frame, &stack->frames)
		last_user_frame = frame->is_internal ? last_user_frame : frame;
	for (struct frame *frame = frames + 1; frame < end && frame <= last_user_frame; frame++)
		if (frame->interrupted_sp && frame->interrupted_sp != frame[-1].interrupted_sp)
			interrupted = frame;
	while (frames < interrupted)
		frames++->is_internal = true;
}

void caller_find(const struct hit *hit, struct stack *stack)
{
	mark_runtimes(hit, stack);
	mark_internal(stack);
	if (!hit->plan)
		mark_helpers_of_runtimes(stack);
	/* A handler that faults or hangs does more than report. */
	if (hit->record->kind != RECORD_FAULT && hit->record->kind != RECORD_THREAD)
		mark_signal_handlers(stack);
	stack->caller = NULL;
	vec_for_each(frame, &stack->frames)
		if (!frame->is_internal && !stack->caller)
			stack->caller = frame;
}
