/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the text report share: safe lines, short lists and small phrases. */
#pragma once

#include "base/text.h"
#include "event/event.h"

struct page {
	struct buf *out;
	bool all;
};

/* A phrase that is returned by value, for use as an argument of page_line(). */
struct phrase {
	char text[160];
};

/* Adds one line, made safe for a terminal. */
void page_line(struct page *page, const char *format, ...) __printf(2, 3);
/* Adds @title and the first @limit items of @list, and counts the rest. Nothing if it is empty. */
void page_list(struct page *page, const char *title, const struct value *list, size_t limit,
	       void (*put_item)(struct page *page, const struct value *item));

/* These describe the member @key of @object. */
unsigned long long number_of(const struct value *object, const char *key);
/* Shortened in the middle where it is long. Between @before and @after, or else empty. */
struct phrase optional(const char *before, const struct value *object, const char *key,
		       const char *after);
/* The same, or "unknown". */
struct phrase name_of(const struct value *object, const char *key);
/* "1 call", "2 calls" */
struct phrase count_of(const struct value *object, const char *key, const char *noun);
/* "rank 3", "ranks 0-63,128", after @before; or else empty. */
struct phrase ranks_of(const char *before, const struct value *object, const char *key);
struct phrase size_of(const struct value *object, const char *key);
struct phrase duration_of(const struct value *object, const char *key);

void page_put_frame(const struct page *page, struct buf *out, const struct value *frame);
void page_put_event(struct page *page, const char *title, const struct value *event);
void page_put_event_briefly(struct page *page, const char *title, const struct value *event);
/* The groups and the tree of stacks of one job. */
void page_put_places(struct page *page, const struct value *job);

/* Of all jobs: only the verdicts, only the stacks, or everything. */
void page_put_verdicts(struct page *page, const struct value *summary);
void page_put_all_stacks(struct page *page, const struct value *summary);
void page_put_jobs(struct page *page, const struct value *summary);
void page_put_hsa(struct page *page, const struct value *hsa);
void page_put_adump(struct page *page, const struct value *adump);
