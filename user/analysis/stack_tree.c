// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/stack_tree.h"

#include <utlist.h>

/* Frames in the tree of one job. */
#define MAX_DESCRIBED (4 * MAX_LISTED)

struct twig {
	const struct stack_node *node;
	struct ranks ranks;
	size_t rank_count;
	bool ends_a_stack, shows_program;
	struct twig *inner, *next;
	UT_hash_handle hh;
};

struct tree {
	struct twig *index, root;
	size_t described;
};

static struct twig *twig_of(struct tree *tree, const struct stack_node *node)
{
	struct twig *twig, *outer;

	if (!node)
		return &tree->root;
	HASH_FIND_PTR(tree->index, &node, twig);
	if (twig)
		return twig;
	outer = twig_of(tree, node->outer);
	twig = xzalloc(sizeof(*twig));
	twig->node = node;
	LL_PREPEND(outer->inner, twig);
	HASH_ADD_PTR(tree->index, node, twig);
	return twig;
}

/* Whether all its threads go on into one and the same call. */
static bool is_straight(const struct twig *twig)
{
	return !twig->ends_a_stack && twig->inner && !twig->inner->next;
}

static int odd_first(const struct twig *a, const struct twig *b)
{
	uint64_t lowest[2] = {};

	for (int i = 0; i < 2; i++) {
		const struct rank_word *word = (i ? b : a)->ranks.items;

		lowest[i] = word ? word->first + __builtin_ctzll(word->bits) : 0;
	}
	if (a->shows_program != b->shows_program)
		return b->shows_program - a->shows_program;
	if (a->rank_count != b->rank_count)
		return a->rank_count > b->rank_count ? 1 : -1;
	return (lowest[0] > lowest[1]) - (lowest[0] < lowest[1]);
}

/* Only the outermost twig of a straight run keeps the ranks. */
static void sum_up(struct twig *twig)
{
	struct twig *inner;

	twig->shows_program = twig->node && !twig->node->is_internal && !twig->node->is_idle;
	LL_FOREACH(twig->inner, inner) {
		sum_up(inner);
		twig->shows_program |= inner->shows_program;
		ranks_add_all(&twig->ranks, &inner->ranks);
		if (twig->node && is_straight(twig)) {
			free(inner->ranks.items);
			inner->ranks = (struct ranks){};
		}
	}
	twig->rank_count = ranks_count(&twig->ranks);
	LL_SORT(twig->inner, odd_first);
}

static void describe_frame(const struct stack_node *node, struct value *frame)
{
	value_add_string(frame, "symbol", node_symbol(node));
	value_add_string(frame, "module", node_module(node));
	value_add_string(frame, "file", node_file(node));
	if (node->position)
		value_add_uint(frame, node_file(node) ? "line" : "offset", node->position);
	value_add_string(frame, "language", node_language(node));
	if (node->is_internal)
		value_add_bool(frame, "internal", true);
}

static void describe_branches(struct tree *tree, const struct twig *first, struct value *list)
{
	for (; first && tree->described < MAX_DESCRIBED; first = first->next) {
		struct value *branch = value_add_object(list, NULL), *frames;
		const struct twig *twig = first;

		value_add_ranks(branch, "ranks", &first->ranks);
		value_add_uint(branch, "count", first->rank_count ?: 1);
		if (!first->shows_program)
			value_add_bool(branch, "folded", true);
		frames = value_add_array(branch, "frames");
		for (;; twig = twig->inner) {
			describe_frame(twig->node, value_add_object(frames, NULL));
			tree->described++;
			if (!is_straight(twig))
				break;
		}
		if (twig->inner)
			describe_branches(tree, twig->inner, value_add_array(branch, "branches"));
	}
}

void stack_tree_describe(const struct job *job, struct value *list)
{
	struct tree tree = {};

	vec_for_each(snapshot, &job->snapshots) {
		vec_for_each(thread, &snapshot->threads) {
			struct twig *twig = twig_of(&tree, thread->innermost);

			twig->ends_a_stack = true;
			ranks_add(&twig->ranks, snapshot->rank);
		}
	}
	sum_up(&tree.root);
	describe_branches(&tree, tree.root.inner, list);
	hash_for_each_removed(twig, tree.index) {
		free(twig->ranks.items);
		free(twig);
	}
	free(tree.root.ranks.items);
}
