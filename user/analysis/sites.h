/* SPDX-License-Identifier: BSD-2-Clause */
/* MPI errors by call site. A job's are those of its processes, merged. */
#pragma once

#include "analysis/ranks.h"
#include "base/table.h"

/* The note is the earliest error's message. */
struct error_site {
	struct row row;
	uint64_t time;
	struct ranks ranks;
	bool ended_job; /* the program gave up right after such an error was returned to it */
};

#define site_function(site) ((site)->row.key.texts[0])
#define site_class(site) ((site)->row.key.texts[1])
#define site_caller(site) ((site)->row.key.texts[2])

/* Zero-initialise it, and set the table's quota. */
struct sites {
	struct table table;
	uint64_t errors, swallowed;
};

/* Returns NULL past the quota. */
struct error_site *sites_add(struct sites *sites, const struct event *error, const char *caller);
void sites_merge(struct sites *job, const struct sites *process, int rank);
void sites_describe(struct sites *sites, struct value *job);
void sites_free(struct sites *sites);
