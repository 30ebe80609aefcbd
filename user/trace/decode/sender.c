// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/sender.h"

#include <signal.h>
#include <sys/wait.h>

#include "trace/process/origin.h"

/* A process that has handled a signal and is still there after this long has outlived it. */
#define SHUTDOWN_TIME (300 * NS_PER_S)

static const char *role_of(const struct sender *sender)
{
	enum launcher_kind launcher = origin_launcher_kind(sender->comm);

	if (sender->kind == SENDER_KERNEL || sender->kind == SENDER_SELF)
		return sender->kind == SENDER_KERNEL ? "kernel" : "self";
	if (launcher)
		return launcher == LAUNCHER_SCHEDULER ? "scheduler" : "launcher";
	return sender->kind == SENDER_ANCESTOR ? "ancestor" : "other";
}

static struct value *add_sender(struct value *parent, const struct sender *sender)
{
	struct value *fields = value_add_object(parent, "sender");

	if (sender->pid)
		value_add_uint(fields, "pid", sender->pid);
	value_add_string(fields, "comm", *sender->comm ? sender->comm : NULL);
	value_add_string(fields, "role", role_of(sender));
	return fields;
}

static void add_signal(struct value *fields, const struct sender *sender)
{
	value_add_int(fields, "signal", sender->signal);
	value_add_uint(fields, "mono_ns", sender->time);
}

/* Whether the signal came in time to be a cause, and not so early that the process outlived it. */
static bool may_have_caused(const struct sender *sender, const struct exit_record *record,
			    uint64_t began_at)
{
	return sender->kind != SENDER_NONE && sender->time < (began_at ?: record->head.time) &&
	       (record->head.time < sender->time + SHUTDOWN_TIME ||
		WTERMSIG(record->status) == sender->signal);
}

void sender_describe(struct value *fields, const struct exit_record *record, uint64_t began_at)
{
	if (may_have_caused(&record->sender, record, began_at))
		add_signal(add_sender(fields, &record->sender), &record->sender);
	/*
	 * The kernel also marks a process that is dying anyway, to let it have the last reserves.
	 */
	if (record->is_oom_victim && record->sender.kind == SENDER_KERNEL &&
	    WTERMSIG(record->status) == SIGKILL)
		value_add_bool(fields, "oom", true);
	for (int i = LAUNCHERS_WATCHED; i--;) {
		const struct sender *sender = &record->launcher_senders[i];
		struct value *signal;

		if (!may_have_caused(sender, record, began_at) || sender->kind == SENDER_SELF ||
		    !strcmp(role_of(sender), "launcher"))
			continue;
		signal = value_add_object(fields, "launcher_signal");
		add_signal(signal, sender);
		value_add_string(signal, "comm", sender->target_comm);
		if (sender->kind != SENDER_KERNEL)
			add_sender(signal, sender);
		return;
	}
}
