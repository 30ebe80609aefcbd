/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prometheus series with a bounded set of labels. One thread updates them while another renders
 * them. Series are only ever appended, so neither takes a lock and no scrape can delay tracing.
 */
#pragma once

#include "base/text.h"
#include "event/type.h"

/* Past this many series in a metric, a new series has "other" as its first label. */
#define MAX_NAMED_SERIES 256
/* Past this many, as both. */
#define MAX_SERIES 384

struct series;

/* Zero-initialise it and set the type. */
struct metric {
	const struct metric_type *type;
	struct series *index, *recent;
	struct series *series[MAX_SERIES + 1];
	size_t count;
};

/* Finds or adds a series. A label that is NULL becomes "unknown", and no name "other". */
struct series *metric_series(struct metric *metric, const char *first, const char *second);
void metric_render(const struct metric *metric, struct buf *page);
void metric_free(struct metric *metric);

void series_add(struct series *series, int64_t amount);
void series_set(struct series *series, uint64_t value);
void series_observe(struct series *series, uint64_t ns);
