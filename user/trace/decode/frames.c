// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/frames.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "event/loss.h"
#include "inspect/stack.h"
#include "trace/decode/caller.h"
#include "trace/decode/python_merge.h"
#include "trace/process/loans.h"

/* No file has this id, since serial numbers start at 1. */
#define VDSO_MODULE (BLAME_REQUEST + 1)
#define UNMAPPED "[unmapped]"

struct frames {
	struct inspector *inspector;
	struct loans loans;
	/* The mappings of the latest request, each with a reference to its file. */
	VEC(struct mapping) mappings;
	struct buf input, answer, python_texts;
	struct stack stack;
};

static uint64_t module_id(const struct decoder_process *process, const struct file *file)
{
	if (!file->inode && !strcmp(file->path, "[vdso]"))
		return VDSO_MODULE;
	return loans_module(&process->decoder->frames->loans, &process->fs, file);
}

static void release_mappings(struct frames *frames)
{
	LOCK_PROCESSES();

	vec_for_each(mapping, &frames->mappings)
		file_put(mapping->file);
	frames->mappings.count = 0;
}

void frames_release_files(struct frames *frames)
{
	release_mappings(frames);
	loans_recall(&frames->loans, frames->inspector);
}

static void write_input(struct frames *frames, const struct hit *hit, struct stack_input head)
{
	LOCK_PROCESSES();

	frames->input.size = 0;
	buf_put(&frames->input, &head, sizeof(head));
	vec_for_each(mapping, &hit->process->traced->mappings) {
		struct stack_mapping asked = { mapping->start, mapping->end, mapping->offset,
					       module_id(hit->process, mapping->file) };

		if (!mapping_is_live(mapping, hit->record->time))
			continue;
		*vec_add(&frames->mappings) = *mapping;
		file_get(mapping->file);
		buf_put(&frames->input, &asked, sizeof(asked));
	}
	((struct stack_input *)frames->input.data)->mapping_count = frames->mappings.count;
}

static struct mapping *mapping_of(struct frames *frames, uint64_t module)
{
	const struct stack_mapping *asked = stack_mappings((void *)frames->input.data);

	for (size_t i = 0; i < frames->mappings.count && module; i++)
		if (asked[i].module == module)
			return &frames->mappings.items[i];
	return NULL;
}

/* Every 64-bit process has the same one. Linkers end a file with its section headers. */
static int copy_own_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0 &&
	    !write_all(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)))
		return fd;
	close_descriptor(&fd);
	return -ENOENT;
}

static int open_for_inspector(struct file_request *request, void *context)
{
	const struct decoder_process *process = context;
	struct frames *frames = process->decoder->frames;
	const struct mapping *mapping = mapping_of(frames, request->module);

	if (!mapping)
		return -ENOENT;
	if (request->module == VDSO_MODULE)
		return request->kind == WANT_MODULE ? copy_own_vdso() : -ENOENT;
	return loans_open(&frames->loans, process->traced, &process->fs, mapping, request);
}

static const char *take_text(struct frames *frames, const char **at)
{
	const char *text = *at;

	*at += *at < frames->answer.data + frames->answer.size ? strlen(text) + 1 : 0;
	*at = MIN(*at, frames->answer.data + frames->answer.size);
	return *text ? text : NULL;
}

static void read_answer(struct frames *frames)
{
	const char *at = buf_string(&frames->answer);
	struct stack_frame named;

	while (frames->answer.data + frames->answer.size - at >= (ssize_t)sizeof(named)) {
		const struct mapping *mapping;
		struct frame *frame;

		memcpy(&named, at, sizeof(named));
		at += sizeof(named);
		if (named.mapping >= frames->mappings.count && named.mapping != STACK_UNMAPPED)
			return;
		mapping = named.mapping == STACK_UNMAPPED ? NULL :
							    &frames->mappings.items[named.mapping];
		frame = vec_add(&frames->stack.frames);
		*frame = (struct frame){
			.address = named.address,
			.file_offset =
				named.address - (mapping ? mapping->start - mapping->offset : 0),
			.module = mapping ? mapping->file->path : UNMAPPED,
			.sp = named.sp,
			.interrupted_sp = named.interrupted_sp,
			.line = (int)named.line,
			.inlined = named.inlined,
		};
		/* Where the file could not be read, the offset in it is the nearest thing. */
		frame->offset = named.has_offset ? named.offset : frame->file_offset;
		frame->symbol = take_text(frames, &at);
		frame->file = take_text(frames, &at);
		frame->build_id = take_text(frames, &at);
		frames->stack.is_whole = named.is_outermost;
	}
}

/* Returns whether a file was to blame, and so whether another try may do better. */
static bool blame(struct frames *frames, int err)
{
	struct mapping *mapping =
		inspector_failed(err) ? mapping_of(frames, frames->inspector->blamed) : NULL;

	if (!mapping || !mapping->file->inode)
		return false;
	loss_admit("stack", 0, "the inspector %s on %s; its frames will have no names",
		   inspector_fate(err), mapping->file->path);
	loans_refuse(&frames->loans, frames->inspector->blamed);
	return true;
}

/* Only where the probe was. */
static void answer_without_inspector(struct frames *frames, uint64_t address)
{
	struct stack_frame frame = { address, .mapping = stack_find_mapping(
						      (void *)frames->input.data, address) };

	frames->answer.size = 0;
	buf_put(&frames->answer, &frame, sizeof(frame));
}

static void ask(const struct hit *hit, struct stack_input head, const void *bytes, size_t size)
{
	struct frames *frames = hit->process->decoder->frames;
	struct inspect_request request = { inspect_stack, .open = open_for_inspector,
					   .context = hit->process };
	int err;

	if (fs_is_foreign(&hit->process->fs))
		inspector_read_as(frames->inspector, &hit->process->fs.rights);
	do {
		release_mappings(frames);
		write_input(frames, hit, head);
		buf_put(&frames->input, bytes, size);
		request.data = frames->input.data;
		request.size = frames->input.size;
		err = inspector_ask(frames->inspector, &request, &frames->answer);
	} while (blame(frames, err));
	frames->stack.frames.count = 0;
	frames->stack.is_whole = false;
	frames->stack.caller = NULL;
	if (err) {
		loss_admit("stack", hit->process->traced->pid,
			   "cannot unwind a stack of process %d: %s", hit->process->traced->pid,
			   inspector_failed(err) ? "the inspector failed" : strerror(-err));
		answer_without_inspector(frames, head.registers.ip);
	}
	read_answer(frames);
}

const struct stack *frames_unwind(const struct hit *hit)
{
	struct frames *frames = hit->process->decoder->frames;
	struct stack_input head;
	size_t size;
	const void *bytes = hit_blob(hit, BLOB_REGISTERS, &size);

	if (size != sizeof(head.registers))
		return NULL;
	head = (struct stack_input){ .depth = STACK_DEPTH_MAX };
	memcpy(&head.registers, bytes, size);
	bytes = hit_blob(hit, BLOB_STACK, &size);
	ask(hit, head, bytes, size);
	if (!frames->stack.frames.count)
		return NULL;
	python_merge(hit, &frames->stack, &frames->python_texts);
	caller_find(hit, &frames->stack);
	return &frames->stack;
}

bool frames_inspect(const struct hit *hit, inspect_fn *function, int file, void *result,
		    size_t size)
{
	struct frames *frames = hit->process->decoder->frames;
	struct inspect_request request = { function,
					   frames->input.data,
					   frames->input.size,
					   .file_count = file >= 0,
					   { file },
					   .open = open_for_inspector,
					   .context = hit->process };
	struct buf answer = {};
	bool is_answered;
	int err;

	((struct stack_input *)frames->input.data)->caller_sp =
		frames->stack.caller ? frames->stack.caller->sp : 0;
	err = inspector_ask(frames->inspector, &request, &answer);
	if (inspector_failed(err))
		loss_admit("stack", hit->process->traced->pid,
			   "cannot tell what a thread of process %d waits for: the inspector %s",
			   hit->process->traced->pid, inspector_fate(err));
	is_answered = !err && answer.size == size;
	if (is_answered)
		memcpy(result, answer.data, size);
	buf_free(&answer);
	return is_answered;
}

static void add_frame(struct value *parent, const char *key, const struct frame *frame)
{
	struct value *fields = value_add_object(parent, key);

	value_add_address(fields, "address", frame->address);
	value_add_string(fields, "module", frame->module);
	value_add_string(fields, "symbol", frame->symbol);
	value_add_string(fields, "language", frame->is_python ? "python" : NULL);
	if (!frame->inlined && !frame->is_python)
		value_add_uint(fields, "offset", frame->offset);
	value_add_string(fields, "file", frame->file);
	if (frame->line > 0)
		value_add_int(fields, "line", frame->line);
	if (frame->inlined)
		value_add_bool(fields, "inlined", true);
	if (frame->is_internal)
		value_add_bool(fields, "internal", true);
	value_add_uint(fields, "file_offset", frame->file_offset);
	value_add_string(fields, "build_id", frame->build_id);
}

char *frames_name_place(const struct frame *frame)
{
	if (frame->file && frame->line > 0)
		return xformat("%s:%d", basename(frame->file), frame->line);
	if (frame->is_python)
		return xstring(frame->symbol ?: basename(frame->file ?: frame->module));
	return xformat("%s+%#jx", frame->symbol ?: basename(frame->module),
		       (uintmax_t)frame->offset);
}

void frames_add_stack(struct event *event, const struct stack *unwound)
{
	__auto_free char *caller =
		unwound && unwound->caller ? frames_name_place(unwound->caller) : NULL;
	struct value *frames;

	if (!unwound)
		return;
	value_add_string(&event->fields, "caller", caller);
	frames = value_add_array(&event->fields, "stack");
	vec_for_each(frame, &unwound->frames)
		add_frame(frames, NULL, frame);
	if (!unwound->is_whole)
		value_add_bool(&event->fields, "stack_truncated", true);
}

void frames_add_function(const struct hit *hit, struct value *parent, const char *key,
			 uint64_t address)
{
	struct frames *frames = hit->process->decoder->frames;

	ask(hit, (struct stack_input){ .registers.ip = address, .depth = 1 }, NULL, 0);
	if (frames->stack.frames.count && strcmp(frames->stack.frames.items->module, UNMAPPED) != 0)
		add_frame(parent, key, &frames->stack.frames.items[frames->stack.frames.count - 1]);
	else
		value_add_address(value_add_object(parent, key), "address", address);
}

struct frames *frames_new(struct inspector *inspector)
{
	return xcopy(&(struct frames){ .inspector = inspector }, sizeof(struct frames));
}

void frames_free(struct frames *frames)
{
	release_mappings(frames);
	loans_free(&frames->loans);
	free(frames->mappings.items);
	free(frames->stack.frames.items);
	buf_free(&frames->input);
	buf_free(&frames->answer);
	buf_free(&frames->python_texts);
	free(frames);
}
