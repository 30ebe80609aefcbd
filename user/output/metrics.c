// SPDX-License-Identifier: BSD-2-Clause
#include "output/metrics.h"

#include "event/meaning.h"
#include "output/http.h"
#include "output/series.h"

static void label_with_type(const struct event *event, struct metric_sample *sample)
{
	sample->labels[0] = event->type;
}

static const struct metric_type events = {
	.name = "events_total",
	.help = "Events, where an mpi.error counts as its count.",
	.labels = { "type" },
	.adjust = label_with_type,
};

/* A counter that is born at 1 shows no increase, but this shows a recent time. */
static const struct metric_type last_failure = {
	.name = "last_failure_timestamp_seconds",
	.kind = METRIC_SECONDS,
	.help = "When the latest failure of that type of event happened.",
	.labels = { "type" },
	.adjust = label_with_type,
};

static const struct metric_type build_info = {
	.name = "build_info",
	.kind = METRIC_GAUGE,
	.help = "Always 1.",
	.labels = { "version" },
};

struct metrics {
	struct output output;
	struct http_server *server;
	VEC(struct metric) all; /* it is complete before the server starts */
};

static struct metric *metric_of(struct metrics *metrics, const struct metric_type *type)
{
	struct metric *added;

	vec_for_each(metric, &metrics->all)
		if (metric->type == type)
			return metric;
	added = vec_add(&metrics->all);
	added->type = type;
	/* What can start at 0 does, so that its first step is an increase. */
	if (!type->labels[0])
		metric_series(added, NULL, NULL);
	return added;
}

static void count(struct metrics *metrics, const struct metric_type *type,
		  const struct event *event)
{
	struct metric_sample sample = { .amount = (int64_t)event_weight(event) };
	struct series *series;

	if (type->only_if && !value_bool(&event->fields, type->only_if))
		return;
	if (type->amount && (sample.amount = value_int(&event->fields, type->amount, -1)) < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(type->labels) && type->labels[i]; i++)
		sample.labels[i] = event_text(event, type->labels[i]);
	if (type->adjust)
		type->adjust(event, &sample);
	series = metric_series(metric_of(metrics, type), sample.labels[0], sample.labels[1]);
	if (type->kind == METRIC_HISTOGRAM)
		series_observe(series, sample.amount);
	else if (type->kind == METRIC_SECONDS)
		series_set(series, event->real_ns);
	else
		series_add(series, sample.amount);
}

static void metrics_write(struct output *output, const struct event *event)
{
	struct metrics *metrics = container_of(output, struct metrics, output);

	count(metrics, &events, event);
	if (event_has_failed(event))
		count(metrics, &last_failure, event);
	for (const struct metric_type *const *type = event->about->metrics; type && *type; type++)
		count(metrics, *type, event);
}

static void render(struct buf *page, void *context)
{
	const struct metrics *metrics = context;

	vec_for_each(metric, &metrics->all)
		metric_render(metric, page);
}

static int metrics_close(struct output *output)
{
	struct metrics *metrics = container_of(output, struct metrics, output);

	if (metrics->server)
		http_stop(metrics->server);
	vec_for_each(metric, &metrics->all)
		metric_free(metric);
	free(metrics->all.items);
	free(metrics);
	return 0;
}

struct output *metrics_open(const char *listen)
{
	struct metrics *metrics = xzalloc(sizeof(*metrics));
	const struct event_type *about;

	metrics->output = (struct output){ .write = metrics_write, .close = metrics_close };
	metric_of(metrics, &events);
	metric_of(metrics, &last_failure);
	for (size_t i = 0; (about = event_type_at(i)); i++)
		for (const struct metric_type *const *type = about->metrics; type && *type; type++)
			metric_of(metrics, *type);
	metric_series(metric_of(metrics, *event_type_find("lost")->metrics), "ring", NULL);
	series_add(metric_series(metric_of(metrics, &build_info), VERSION, NULL), 1);

	metrics->server = http_start(listen, render, metrics);
	if (metrics->server)
		return &metrics->output;
	metrics_close(&metrics->output);
	return NULL;
}
