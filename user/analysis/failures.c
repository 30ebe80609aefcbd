// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/failures.h"

#include "analysis/ranks.h"
#include "event/meaning.h"
#include "event/wording.h"

/* Keyed by level, type and caller. The note is the first one's wording. */
struct failure_site {
	struct row row;
	struct ranks ranks;
};

void failures_add(struct table *failures, const struct event *event)
{
	const struct key key = { .numbers = { event_level(event) },
				 .texts = { event->type, event_text(event, "caller") } };
	struct failure_site *site = table_get(failures, &key, sizeof(*site));
	struct buf text = {};

	if (!site)
		return;
	if (!site->row.count) {
		wording_put_fields(&text, &event->fields, event->about->wording);
		table_set_note(failures, &site->row, buf_string(&text));
		buf_free(&text);
	}
	site->row.count += event_weight(event);
	ranks_add(&site->ranks, event->rank);
}

void failures_describe(struct table *failures, struct value *list)
{
	table_sort(failures, NULL);
	table_for_listed(struct failure_site, site, failures) {
		struct value *entry = value_add_object(list, NULL);

		value_add_string(entry, "type", site->row.key.texts[0]);
		value_add_bool(entry, "failed", site->row.key.numbers[0] == LEVEL_FAILURE);
		value_add_string(entry, "caller", site->row.key.texts[1]);
		value_add_string(entry, "message", site->row.note);
		value_add_uint(entry, "count", site->row.count);
		value_add_ranks(entry, "ranks", &site->ranks);
	}
}

void failures_free(struct table *failures)
{
	table_for_each(struct failure_site, site, failures)
		free(site->ranks.items);
	table_clear(failures);
}
