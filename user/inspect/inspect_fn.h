/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An inspect_fn parses untrusted files. It runs in the inspector, a child process
 * with no privileges, takes descriptors and bytes, and answers in plain data.
 */
#pragma once

#include "base/text.h"

#define INSPECT_FILES_MAX 2
#define ANSWER_SIZE_MAX (512 * MIB)

struct inspect_input {
	const void *data;
	size_t size;
	int files[INSPECT_FILES_MAX]; /* closed for it afterwards */
	struct buf *answer;
};

/* Returns 0 or a negative errno. */
typedef int inspect_fn(const struct inspect_input *input);

/* Whether a failure says nothing about the file, so that a later try may succeed. */
static inline bool is_shortage(int err)
{
	return err == -EMFILE || err == -ENFILE || err == -ENOMEM || err == -ENOBUFS ||
	       err == -EAGAIN || err == -EINTR;
}

/* No module has this id. */
#define BLAME_REQUEST 1

enum wanted_file {
	WANT_MODULE,
	WANT_BY_BUILD_ID, /* name is the id in hexadecimal */
	WANT_BY_LINK, /* name is as the module gives it, or empty for the module's own */
};

struct file_request {
	uint64_t module;
	uint32_t kind; /* enum wanted_file */
	uint32_t place; /* the first place to try; set to the one where a file was found */
	bool is_from_symbol_path; /* set with it */
	char name[512];
};

/* For use within an inspect_fn. Has the collector open a file; returns it, or a negative errno. */
extern int (*inspect_open)(struct file_request *request);
/*
 * Call it with the outcome of elf_open(). If that failed for a reason other than the file's
 * contents, the inspector ends, so that nothing is remembered and a fresh one tries again.
 */
int inspect_insist(int err);
/* Names the module that is to be blamed should the inspector crash or hang now. */
void inspect_blame(uint64_t module);
