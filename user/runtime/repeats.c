// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/repeats.h"

#include <bpf/bpf.h>

#include "trace/kernel/kernel.h"

struct repeat {
	struct storm_key key;
	struct record head;
	struct event *model;
	uint64_t reported;
};

/* A storm's key does not tell every caller from another. */
static void copy_description(struct event *to, const struct event *from)
{
	value_for_each(field, &from->fields) {
		if (field->kind == VALUE_STRING && strcmp(field->key, "caller") != 0)
			value_add_string(&to->fields, field->key, field->string);
		else if (field->kind == VALUE_BOOL && !starts_with(field->key, "stack"))
			value_add_bool(&to->fields, field->key, field->number);
	}
}

void repeats_note(struct repeats *repeats, const struct hit *hit, const struct storm_key *key,
		  const struct event *sample, const char *type)
{
	struct repeat *repeat;

	vec_for_each(known, &repeats->kinds)
		if (!memcmp(&known->key, key, sizeof(*key)))
			return;
	if (!key->pid)
		return;
	repeat = vec_add(&repeats->kinds);
	*repeat = (struct repeat){ *key, *hit->record, .model = event_new(type) };
	/* Under a key without one, the kernel lumps together all that is beyond its limit. */
	if (key->function)
		copy_description(repeat->model, sample);
}

void repeats_report(struct repeats *repeats, struct decoder_process *process)
{
	vec_for_each(repeat, &repeats->kinds) {
		struct storm counts;
		struct event *event;

		if (bpf_map_lookup_elem(kernel_map("storms"), &repeat->key, &counts) ||
		    counts.counted <= repeat->reported)
			continue;
		event = decoder_process_event(process, &repeat->head, repeat->model->type);
		event->mono_ns = counts.last_time;
		event->tid = (int)counts.last_tid;
		copy_description(event, repeat->model);
		value_add_uint(&event->fields, "count", counts.counted - repeat->reported);
		repeat->reported = counts.counted;
		emit(event);
	}
}

void repeats_end(struct repeats *repeats, struct decoder_process *process)
{
	repeats_report(repeats, process);
	vec_for_each(repeat, &repeats->kinds) {
		bpf_map_delete_elem(kernel_map("storms"), &repeat->key);
		event_free(repeat->model);
	}
	free(repeats->kinds.items);
	*repeats = (struct repeats){};
}
