/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses JSON straight into a tree of values, whose strings stay in the text. Reading a recording
 * is mostly this; docs/architecture.md says why no library does it.
 */
#pragma once

#include "event/event.h"

/* The parser reads this many bytes past the text, and overwrites the first of them. */
#define JSON_PADDING 16
#define JSON_MAX_DEPTH 32

/*
 * Appends the value in @text to @parent, and returns NULL, or else what is wrong with it.
 * @text is changed, and must last as long as the tree. No event has a null or a fraction: the
 * first is left out, and the second becomes a string.
 */
const char *json_parse(struct value *parent, const char *key, char *text, size_t size);
