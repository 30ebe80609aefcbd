/* SPDX-License-Identifier: BSD-2-Clause */
/* A code object on its way into objects/, where it is named by its contents. For any thread. */
#pragma once

#include <nettle/sha2.h>

#include "base/base.h"

#define SPOOL_NAME_SIZE (sizeof("objects/.co") + 2 * SHA256_DIGEST_SIZE)

struct spool {
	int fd;
	int err; /* of the first write that failed; -EDQUOT for lack of room under --max-size */
	uint64_t size, reserved;
	char *draft; /* its path, until it is stored */
	char name[SPOOL_NAME_SIZE];
};

struct spool *spool_new(void);
/* Removes the file, unless it has been stored. */
void spool_free(struct spool *spool);

/* Asks --max-size for room at once, so that a draft that cannot fit pushes nothing out. */
void spool_expect(struct spool *spool, uint64_t size);
void spool_write(struct spool *spool, const void *data, size_t size);
/* Returns a negative errno if @fd does not have those bytes. */
int spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t size);

/* No more may be written after these. A path in the recording, or NULL after an error. */
const char *spool_name(struct spool *spool);
/* Returns the name, or NULL if it cannot be stored. */
const char *spool_store(struct spool *spool);
