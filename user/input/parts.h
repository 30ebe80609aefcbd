/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens the files of one recording, oldest first, even while the collector rotates them. */
#pragma once

#include "input/recordings.h"

struct part {
	struct input_file file; /* its path names the part in messages */
	const struct archive_member *member;
	int err; /* why it cannot be opened */
};

/* Zero-initialise it. */
struct parts {
	const struct recording *recording;
	VEC(struct part) all;
	size_t next;
	struct archive_cursors cursors;
	struct unpacker *unpacker;
};

/* Goes on to another recording. */
void parts_list(struct parts *parts, const struct recording *recording);
/* Returns the next part or NULL. Unless the part has an error, parts->unpacker then reads it. */
const struct part *parts_next(struct parts *parts);
void parts_free(struct parts *parts);
