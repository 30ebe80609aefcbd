// SPDX-License-Identifier: BSD-2-Clause
/* Where a job's ranks last were: by place, and as one tree. */
#include "event/wording.h"
#include "output/report/page.h"

#define GROUPS 10
#define GROUPS_BESIDE_FAILURE 3
#define TREE_LINES 32
/* Of a longer run of frames, the outermost one and the innermost are shown. */
#define RUN_FRAMES 7
#define MAX_INDENT 40

struct tree_page {
	struct page *page;
	size_t lines;
};

static void put_group(struct page *page, const struct value *group)
{
	page_line(page, "    %s", value_string(group, "summary"));
}

static bool is_shown(const struct page *page, const struct value *item, const char *mark)
{
	return page->all || !value_bool(item, mark);
}

static void put_tree_line(struct tree_page *tree, int indent, const char *text)
{
	if (++tree->lines <= TREE_LINES || tree->page->all)
		page_line(tree->page, "%*s%s", MIN(indent, MAX_INDENT), "", text);
}

static size_t count_shown(const struct page *page, const struct value *frames)
{
	size_t count = 0;

	value_for_each(frame, frames)
		count += is_shown(page, frame, "internal");
	return count;
}

static void put_frames(struct tree_page *tree, const struct value *frames, int indent)
{
	size_t count = count_shown(tree->page, frames), place = 0;
	struct buf text = {};

	value_for_each(frame, frames) {
		if (!is_shown(tree->page, frame, "internal"))
			continue;
		text.size = 0;
		if (!place++ || count - place < RUN_FRAMES - 2 || count <= RUN_FRAMES ||
		    tree->page->all)
			page_put_frame(tree->page, &text, frame);
		else if (place == 2)
			buf_printf(&text, "... %zu more", count - RUN_FRAMES + 1);
		if (text.size)
			put_tree_line(tree, indent, buf_string(&text));
	}
	buf_free(&text);
}

static void put_branches(struct tree_page *tree, const struct value *branches, int indent)
{
	value_for_each(branch, branches) {
		const struct value *frames = value_get(branch, "frames");
		int step = count_shown(tree->page, frames) ? 2 : 0;

		if (!is_shown(tree->page, branch, "folded"))
			continue;
		if (step)
			put_tree_line(tree, indent,
				      value_get(branch, "ranks") ?
					      ranks_of("", branch, "ranks").text :
					      "a thread");
		put_frames(tree, frames, indent + step);
		put_branches(tree, value_get(branch, "branches"), indent + step);
	}
}

void page_put_places(struct page *page, const struct value *job)
{
	bool has_culprit = value_get(job, "first_failure");
	struct tree_page tree = { page, 0 };

	page_list(page, "Where the ranks last were", value_get(job, "groups"),
		  has_culprit ? GROUPS_BESIDE_FAILURE : GROUPS, put_group);
	if (value_get(job, "waiting") && !value_get(job, "verdict"))
		page_line(page, "  At that moment, %s.", value_string(job, "waiting"));
	if (!value_first(value_get(job, "stack_tree")) || (has_culprit && !page->all))
		return;
	page_line(page, "  Stacks, from the outermost call:");
	put_branches(&tree, value_get(job, "stack_tree"), 4);
	if (tree.lines > TREE_LINES && !page->all)
		page_line(page, "    ... and %zu more lines (see --all)", tree.lines - TREE_LINES);
}
