// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/storm.h"

#include "event/meaning.h"

struct origin {
	struct row row;
	bool ambiguous;
	size_t size;
	char site[];
};

static void remember(struct table *seen, const struct key *key, const struct buf *site)
{
	struct origin *origin = cache_get(seen, key, sizeof(*origin) + site->size);

	if (!origin->row.count++) {
		origin->size = site->size;
		memcpy(origin->site, site->data, site->size);
	}
	origin->ambiguous |=
		origin->size != site->size || memcmp(origin->site, site->data, site->size);
}

void storm_attribute(struct table *seen, uint64_t process, const struct event *error,
		     struct buf *site)
{
	struct key key = { .numbers = { process },
			   .texts = { event_text(error, "function"), event_text(error, "class"),
				      event_text(error, "communicator"),
				      event_text(error, "caller") } };
	const struct origin *origin;

	/* A fatal error is never counted, so it is no candidate either. */
	if (!error->about->is_counted || value_bool(&error->fields, "fatal"))
		return;
	if (site->size) {
		/* A count may or may not name its caller. */
		remember(seen, &key, site);
		key.texts[3] = NULL;
		remember(seen, &key, site);
	} else if ((origin = table_find(seen, &key)) && !origin->ambiguous) {
		buf_put(site, origin->site, origin->size);
	}
}
