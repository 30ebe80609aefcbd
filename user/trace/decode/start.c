// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/start.h"

#include "base/accounts.h"
#include "trace/decode/emit.h"

static void add_command(struct value *fields, const struct process_facts *facts)
{
	const char *end = facts->command + MIN(facts->command_size, sizeof(facts->command));
	struct value *words = facts->command_size ? value_add_array(fields, "command") : NULL;

	for (const char *word = facts->command; word < end; word += strnlen(word, end - word) + 1)
		value_add_format(words, NULL, "%.*s", (int)(end - word), word);
	if (facts->command_size > sizeof(facts->command))
		value_add_bool(fields, "command_truncated", true);
}

static void add_origin(struct value *fields, const struct origin *origin,
		       const struct process_facts *facts)
{
	struct value *launcher;

	if (origin->size >= 0)
		value_add_int(fields, "size", origin->size);
	if (facts->parent)
		value_add_uint(fields, "parent", facts->parent);
	if (facts->launcher || facts->parent) {
		launcher = value_add_object(fields, "launcher");
		value_add_uint(launcher, "pid", facts->launcher ?: facts->parent);
		value_add_string(launcher, "comm", facts->launcher ? facts->launcher_comm : NULL);
	}
	if (origin->is_spawned)
		value_add_bool(fields, "spawned", true);
	value_add_string(fields, "parent_job", *origin->parent_job ? origin->parent_job : NULL);
}

static uint64_t start_time(const struct decoder_process *process)
{
	LOCK_PROCESSES();
	const struct traced_process *traced = process->traced;

	return MAX(traced->born, traced->exec_time <= process->since ? traced->exec_time : 0);
}

void start_announce(struct decoder_process *process)
{
	const struct fs_context *fs = &process->fs;
	struct record head = { .pid = process->traced->pid, .tid = process->traced->pid };
	__auto_free char *cwd = NULL;
	__auto_free char *user = NULL;
	struct event *event;

	if (process->is_announced)
		return;
	process->is_announced = true;
	head.time = emit_not_before_start(start_time(process));
	copy_string(head.comm, fs->facts.comm);
	cwd = fs->cwd < 0 ? NULL : procfs_path_of(fs->cwd);
	user = fs->facts.command_size ? user_name(fs->rights.uid) : NULL;
	event = decoder_process_event(process, &head, "process.start");
	add_command(&event->fields, &fs->facts);
	value_add_string(&event->fields, "cwd", cwd);
	value_add_string(&event->fields, "user", user);
	value_add_bool(&event->fields, "existing", process->is_existing);
	add_origin(&event->fields, &process->origin, &fs->facts);
	emit(event);
}
