// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/adump.h"

#include <inttypes.h>

#include "event/meaning.h"
#include "event/wording.h"

enum half {
	HEAD,
	TENSOR
};

/* One of the two callbacks of a tensor type, keyed by process, half and type. The note names it. */
struct slot {
	struct row row;
	uint64_t time;
};

void adump_summary_init(struct adump_summary *adump)
{
	adump->slots.quota = adump->tensor_types.quota = &adump->quota;
	adump->exception_groups.quota = &adump->quota;
}

static void fill_slot(struct adump_summary *adump, const struct event *event, uint64_t process,
		      enum half half)
{
	__auto_free char *number =
		xformat("%" PRId64, value_int(&event->fields, "tensor_type", -1));
	const struct key key = { .numbers = { process, half },
				 .texts = { event_text(event, "tensor_type") ?: number } };
	struct slot *slot = table_get(&adump->slots, &key, sizeof(*slot));
	struct buf name = {};

	if (!slot || slot->time > event_time(event))
		return;
	slot->time = event_time(event);
	wording_put_frame(&name, value_get(&event->fields, "callback"));
	table_set_note(&adump->slots, &slot->row, buf_string(&name));
	buf_free(&name);
}

static void add_registration(struct adump_summary *adump, const struct event *event,
			     uint64_t process)
{
	const char *function = event_text(event, "function") ?: "";

	adump->registrations++;
	adump->replaced += value_bool(&event->fields, "replaced");
	if (value_int(&event->fields, "result", 0))
		adump->refused++;
	else if (!strcmp(function, "AdumpRegHeadProcess"))
		fill_slot(adump, event, process, HEAD);
	else if (!strcmp(function, "AdumpRegTensorProcess"))
		fill_slot(adump, event, process, TENSOR);
}

static void add_exception(struct adump_summary *adump, const struct event *event)
{
	const struct key key = { .numbers = { event_amount(event, "device"),
					      event_amount(event, "code") },
				 .texts = { event->host, event_text(event, "caller") } };

	adump->exceptions++;
	table_count(&adump->exception_groups, &key, 1);
}

bool adump_summary_add(struct adump_summary *adump, const struct event *event, uint64_t process)
{
	if (event_is(event, "adump.register"))
		add_registration(adump, event, process);
	else if (event_is(event, "adump.exception"))
		add_exception(adump, event);
	else if (event_is(event, "adump.callback"))
		adump->callbacks++;
	else
		return false;
	return true;
}

static const char *callback_of(const struct adump_summary *adump, struct key key, enum half half)
{
	const struct row *row;

	key.numbers[1] = half;
	row = table_find(&adump->slots, &key);
	return row ? row->note : NULL;
}

void adump_summary_flush(struct adump_summary *adump)
{
	table_for_each(const struct row, row, &adump->slots) {
		const char *head = callback_of(adump, row->key, HEAD);
		const struct key key = { .texts = { row->key.texts[0], head,
						    callback_of(adump, row->key, TENSOR) } };

		if (row->key.numbers[1] == HEAD || !head)
			table_count(&adump->tensor_types, &key, 1);
	}
	table_clear(&adump->slots);
}

static uint64_t is_incomplete(const void *item)
{
	const struct row *row = item;

	return !row->key.texts[1] || !row->key.texts[2];
}

void adump_summary_describe(struct adump_summary *adump, struct value *section)
{
	struct value *list;

	value_add_uint(section, "registrations", adump->registrations);
	value_add_uint(section, "refused", adump->refused);
	value_add_uint(section, "replaced", adump->replaced);
	value_add_uint(section, "callbacks", adump->callbacks);
	value_add_uint(section, "exceptions", adump->exceptions);

	list = value_add_array(section, "tensor_types");
	table_sort(&adump->tensor_types, is_incomplete);
	table_for_listed(const struct row, row, &adump->tensor_types) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "tensor_type", row->key.texts[0]);
		value_add_string(entry, "head", row->key.texts[1]);
		value_add_string(entry, "tensor", row->key.texts[2]);
		value_add_bool(entry, "complete", !is_incomplete(row));
		value_add_uint(entry, "processes", row->count);
	}

	list = value_add_array(section, "exception_groups");
	table_sort(&adump->exception_groups, NULL);
	table_for_listed(const struct row, row, &adump->exception_groups) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "host", row->key.texts[0]);
		value_add_uint(entry, "device", row->key.numbers[0]);
		value_add_uint(entry, "code", row->key.numbers[1]);
		value_add_string(entry, "caller", row->key.texts[1]);
		value_add_uint(entry, "count", row->count);
	}
}

void adump_summary_free(struct adump_summary *adump)
{
	table_clear(&adump->slots);
	table_clear(&adump->tensor_types);
	table_clear(&adump->exception_groups);
}
