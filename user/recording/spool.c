// SPDX-License-Identifier: BSD-2-Clause
#include "recording/spool.h"

#include <nettle/base16.h>

#include "recording/folder.h"
#include "recording/rotation.h"

#define COPY_SIZE (256 * KIB)

struct spool *spool_new(void)
{
	static _Atomic unsigned long last_number;
	struct spool *spool = xzalloc(sizeof(*spool));

	spool->draft = xformat(DRAFT_PREFIX "%lu", ++last_number);
	spool->fd = folder_file(spool->draft, O_EXCL);
	spool->err = MIN(spool->fd, 0);
	return spool;
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	close_descriptor(&spool->fd);
	if (spool->draft)
		folder_remove(spool->draft);
	rotation_release(spool->reserved, false);
	free(spool->draft);
	free(spool);
}

void spool_expect(struct spool *spool, uint64_t size)
{
	if (spool->err || size <= spool->reserved)
		return;
	if (rotation_reserve(size - spool->reserved)) {
		spool->reserved = size;
		return;
	}
	spool->err = ftruncate(spool->fd, 0) ? -errno : -EDQUOT;
	rotation_release(spool->reserved, false);
	spool->reserved = 0;
}

void spool_write(struct spool *spool, const void *data, size_t size)
{
	spool->size += size;
	spool_expect(spool, spool->size);
	spool->err = spool->err ?: write_all(spool->fd, data, size);
}

int spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t size)
{
	__auto_free void *piece = xresize(NULL, 1, COPY_SIZE);

	spool_expect(spool, spool->size + size);
	for (uint64_t done = 0; done < size; done += COPY_SIZE) {
		if (!read_at(fd, offset + done, piece, MIN(COPY_SIZE, size - done)))
			return -EIO;
		spool_write(spool, piece, MIN(COPY_SIZE, size - done));
	}
	return 0;
}

static int hash_contents(const struct spool *spool, uint8_t digest[SHA256_DIGEST_SIZE])
{
	__auto_free void *piece = xresize(NULL, 1, COPY_SIZE);
	struct sha256_ctx hash;
	ssize_t size;

	sha256_init(&hash);
	for (off_t at = 0; (size = pread(spool->fd, piece, COPY_SIZE, at)) > 0; at += size)
		sha256_update(&hash, size, piece);
	sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
	return size < 0 ? -errno : 0;
}

const char *spool_name(struct spool *spool)
{
	char digits[2 * SHA256_DIGEST_SIZE + 1] = "";
	uint8_t digest[SHA256_DIGEST_SIZE];

	if (*spool->name)
		return spool->name;
	/* Not while writing, when the program that sends the bytes may be waiting for us. */
	spool->err = spool->err ?: hash_contents(spool, digest);
	if (spool->err)
		return NULL;
	base16_encode_update(digits, sizeof(digest), digest);
	snprintf(spool->name, sizeof(spool->name), OBJECTS_FOLDER "/%s.co", digits);
	return spool->name;
}

const char *spool_store(struct spool *spool)
{
	if (!spool_name(spool))
		return NULL;
	if (!folder_touch(spool->name))
		return spool->name;
	if (folder_rename(spool->draft, spool->name))
		return NULL;
	rotation_release(spool->reserved, true);
	spool->reserved = 0;
	free(spool->draft);
	spool->draft = NULL;
	return spool->name;
}
