/* SPDX-License-Identifier: BSD-2-Clause */
/* What the name of a file says about it, in a folder or in an archive. */
#pragma once

#include "base/base.h"

enum name_kind {
	NAME_OTHER,
	/*
	 * events.N.jsonl or events.jsonl, perhaps compressed. strverscmp() orders them by age, and
	 * puts a compressed copy just behind the part that its name starts with.
	 */
	NAME_PART,
	NAME_LINES, /* any other .jsonl, such as node1.jsonl.gz */
	NAME_ARCHIVE,
};

/* @name has no folder in it. */
enum name_kind name_kind(const char *name);
