/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An event type is described once, beside its producer, and every consumer goes by that: the live
 * lines, the metrics, rotation, the report and the exports.
 */
#pragma once

#include "event/event.h"

enum event_level {
	LEVEL_ROUTINE, /* a live line only with -v */
	LEVEL_WARNING, /* no failure, but it stands beside the verdict of a job that fails */
	LEVEL_FAILURE,
};

/* What --max-size gives up first. */
enum event_retention {
	KEEP_BRIEFLY, /* what a healthy program makes in bulk */
	KEEP_LONGER, /* what is needed to make sense of other events */
	KEEP_LONGEST,
};

enum metric_kind {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_SECONDS, /* the time of the latest event */
	METRIC_HISTOGRAM, /* of nanoseconds, shown as seconds */
};

struct metric_sample {
	const char *labels[2];
	int64_t amount;
};

/* Several event types may share one. */
struct metric_type {
	const char *name; /* without "accelsnoop_" */
	enum metric_kind kind;
	const char *help;
	const char *labels[2]; /* each takes its value from the field of that name */
	const char *amount; /* the field to add or observe; NULL for the event's weight */
	const char *only_if; /* a flag without which the event does not count */
	/* Optional. Corrects what the fields above have given. */
	void (*adjust)(const struct event *event, struct metric_sample *sample);
};

#define METRICS(...) ((const struct metric_type *const[]){ __VA_ARGS__, NULL })

/* All but the name is optional. */
struct event_type {
	const char *name;
	/*
	 * {BEFORE|KEY|AFTER} is the field KEY with the text around it, or nothing if the event
	 * lacks it. A flag gives only the text. Without a wording, all fields are shown.
	 */
	const char *wording;
	/* A wording that tells events of the type apart in a flame graph or on a timeline. */
	const char *label;
	/* Of every such event. event_mark_failed() makes a single one a failure. */
	enum event_level level;
	enum event_retention retention;
	const struct metric_type *const *metrics;

	/* The kind of verdict that a job gets, when its process has this event and then fails. */
	const char *verdict;
	/* A flag without which the event leads to no verdict. */
	const char *verdict_only_if;
	/* A wording that follows "Rank 3 " in the verdict. */
	const char *headline;

	bool is_noteworthy; /* routine, but rare enough for a live line */
	bool is_counted; /* it stands for `count` like events */
	bool is_call; /* of `function`, which returned `status` after `duration_ns` */
	bool is_off_timeline; /* thousands come at one instant */
	bool may_follow_exit;
	/* A field with an address or a frame, which stands in for a missing stack. */
	const char *place;
	/* Adds the marks that an event of the first release lacks, when it is read back. */
	void (*upgrade)(struct event *event);
};

/* The collector's own types, and those of any process. Ends with one that has no name. */
extern const struct event_type core_event_types[];

/* Makes a list like that one known. Call it before any thread starts. */
void event_types_add(const struct event_type *types);
/* The known types in turn, from 0, and then NULL. */
const struct event_type *event_type_at(size_t index);
/* For a name that is not known, a description without a name. */
const struct event_type *event_type_find(const char *name);
