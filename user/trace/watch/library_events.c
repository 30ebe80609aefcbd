// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/library_events.h"

static struct event *new_event(const char *type, const struct library *library, size_t index)
{
	const struct plan *plan = &library->plans.items[index];
	struct event *event = event_new(type);
	struct value *missing;

	event->mono_ns = now_ns();
	value_add_string(&event->fields, "runtime", runtimes[plan->runtime]->name);
	value_add_string(&event->fields, "library", library->path);
	missing = value_add_array(&event->fields, "missing");
	for (uint32_t i = 0; i < plan->missing_count; i++)
		value_add_string(missing, NULL, plan->missing[i].name);
	for (uint32_t i = 0; i < plan->probe_count && !library->attached[index].links; i++)
		if (!plan->probes[i].is_return_instruction)
			value_add_string(missing, NULL, plan->probes[i].name);
	return event;
}

static struct event *attach_event(const struct library *library, size_t index)
{
	const struct plan *plan = &library->plans.items[index];
	struct event *event = new_event("attach", library, index);
	struct value *probes;

	value_add_string(&event->fields, "product", *plan->product ? plan->product : NULL);
	value_add_string(&event->fields, "build_id", *plan->build_id ? plan->build_id : NULL);
	probes = value_add_array(&event->fields, "probes");
	for (uint32_t i = 0; i < plan->probe_count && library->attached[index].links; i++)
		if (!plan->probes[i].is_return_instruction)
			value_add_string(probes, NULL, plan->probes[i].name);
	value_add_bool(&event->fields, "late", library->is_late);
	return event;
}

void library_tell_attach(const struct watcher_listener *listener, const struct library *library)
{
	for (size_t i = 0; i < library->plans.count; i++)
		listener->post_event(listener->decoder, attach_event(library, i));
}

void library_tell_detach(const struct watcher_listener *listener, const struct library *library,
			 const char *cause)
{
	for (size_t i = 0; i < library->plans.count; i++) {
		struct event *event = new_event("detach", library, i);

		value_add_string(&event->fields, "cause", cause);
		listener->post_event(listener->decoder, event);
	}
}
