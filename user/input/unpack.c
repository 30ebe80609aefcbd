// SPDX-License-Identifier: BSD-2-Clause
#include "input/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define BLOCK_SIZE (128 * KIB)

struct unpacker {
	struct archive *archive;
	struct input_file *file;
	struct unpacker *outer; /* which gives the bytes, if the file does not */
	int fd;
	uint64_t at, unpacked;
	bool is_counted; /* the current member, against the limit */
	int err;
	char block[];
};

struct input_file input_file_at(const char *path)
{
	return (struct input_file){ xstring(path), .fd = -1, .pipe = -1 };
}

int open_scratch_file(void)
{
	int fd = open(secure_getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	/* A short pipe should not need a folder to write in. */
	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int input_file_pin(struct input_file *file)
{
	struct stat status;

	file->fd = strcmp(file->path, "-") != 0 ? open(file->path, O_RDONLY | O_CLOEXEC) :
						  fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0 || fstat(file->fd, &status))
		return -errno;
	if (S_ISREG(status.st_mode) && !lseek(file->fd, 0, SEEK_CUR)) {
		file->size = status.st_size;
		return 0;
	}
	file->size = 0;
	file->pipe = file->fd;
	file->keeps_copy = true;
	file->fd = open_scratch_file();
	return MIN(file->fd, 0);
}

static ssize_t read_pipe(struct input_file *file, void *block)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(file->pipe, block, BLOCK_SIZE));
	int err = size < 0 ? -errno : file->keeps_copy ? write_all(file->fd, block, size) : 0;

	if (err)
		return err;
	file->size += size;
	if (!size) {
		close(file->pipe);
		file->pipe = -1;
	}
	return size;
}

int input_file_drain(struct input_file *file)
{
	__auto_free void *block = xresize(NULL, 1, BLOCK_SIZE);
	ssize_t size = 0;

	while (file->pipe >= 0 && size >= 0)
		size = read_pipe(file, block);
	return (int)size;
}

const char *input_file_name(const struct input_file *file)
{
	return strcmp(file->path, "-") != 0 ? file->path : "standard input";
}

void input_file_free(struct input_file *file)
{
	close_descriptor(&file->fd);
	close_descriptor(&file->pipe);
	free(file->path);
}

static int fail(struct unpacker *unpacker, int err, const char *cause)
{
	archive_set_error(unpacker->archive, -err, "%s", cause ?: strerror(-err));
	return unpacker->err = err;
}

static la_ssize_t read_block(struct archive *archive __maybe_unused, void *context,
			     const void **data)
{
	struct unpacker *unpacker = context;
	struct input_file *file = unpacker->file;
	uint64_t offset;
	ssize_t size;

	*data = unpacker->block;
	if (unpacker->outer)
		size = unpacker_read(unpacker->outer, data, &offset);
	else if (file->pipe >= 0 && unpacker->at >= file->size)
		size = read_pipe(file, unpacker->block);
	else if ((size = pread(unpacker->fd, unpacker->block, BLOCK_SIZE, (off_t)unpacker->at)) < 0)
		size = -errno;
	if (size < 0) {
		fail(unpacker, (int)size, unpacker->outer ? unpacker_error(unpacker->outer) : NULL);
		return ARCHIVE_FATAL;
	}
	unpacker->at += size;
	return size;
}

static la_int64_t skip_bytes(struct archive *archive __maybe_unused, void *context, la_int64_t size)
{
	struct unpacker *unpacker = context;

	if (unpacker->outer || unpacker->at + size > unpacker->file->size)
		return 0;
	unpacker->at += size;
	return size;
}

static struct unpacker *start(struct input_file *file, struct unpacker *outer)
{
	struct unpacker *unpacker = xresize(NULL, 1, sizeof(*unpacker) + BLOCK_SIZE);
	struct archive *archive = archive_read_new();

	*unpacker = (struct unpacker){ archive, file, outer, .fd = -1 };
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip_streamable(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	/* Archives that `cat` has joined are read to the end. */
	archive_read_set_format_option(archive, "tar", "read_concatenated_archives", "1");

	if (!outer)
		unpacker->fd = file->fd >= 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) :
					       open(file->path, O_RDONLY | O_CLOEXEC);
	if (!outer && unpacker->fd < 0)
		fail(unpacker, -errno, NULL);
	else if (archive_read_open2(archive, unpacker, NULL, read_block, skip_bytes, NULL))
		unpacker->err = unpacker->err ?: -EBADMSG;
	return unpacker;
}

struct unpacker *unpacker_open(struct input_file *file)
{
	return start(file, NULL);
}

struct unpacker *unpacker_open_member(struct unpacker *outer)
{
	return start(outer->file, outer);
}

/* Counts @size more bytes. What a member unpacks to counts for the whole archive. */
static int check_limit(struct unpacker *unpacker, uint64_t size)
{
	uint64_t *unpacked = &(unpacker->outer ?: unpacker)->unpacked;

	if (!__builtin_add_overflow(*unpacked, size, unpacked) &&
	    *unpacked <= UNPACKED_FREE + UNPACKED_RATIO * unpacker->file->size)
		return 0;
	return fail(unpacker, -EFBIG,
		    "it unpacks to more than 1 GiB and 2,000 times its size (unpack it yourself)");
}

int unpacker_next(struct unpacker *unpacker, struct unpacked_member *member)
{
	struct archive_entry *entry = NULL;
	int result =
		unpacker->err ? ARCHIVE_FATAL : archive_read_next_header(unpacker->archive, &entry);

	if (result == ARCHIVE_EOF)
		return 0;
	if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
		return unpacker->err = unpacker->err ?: -EBADMSG;
	member->size = archive_entry_size(entry);
	member->name = S_ISREG(archive_entry_filetype(entry)) && !archive_entry_hardlink(entry) ?
			       archive_entry_pathname(entry) :
			       NULL;
	unpacker->is_counted =
		archive_entry_size_is_set(entry) ||
		(!unpacker_is_archive(unpacker) && !unpacker_is_compressed(unpacker));
	/* Passing over a member unpacks it too. What a pipe will bring is not known yet. */
	return (unpacker->file->pipe < 0 ? check_limit(unpacker, member->size) : 0) ?: 1;
}

ssize_t unpacker_read(struct unpacker *unpacker, const void **data, uint64_t *offset)
{
	la_int64_t at = 0;
	size_t size = 0;
	int result = unpacker->err ? ARCHIVE_FATAL : ARCHIVE_OK;

	while (result == ARCHIVE_OK && !size)
		result = archive_read_data_block(unpacker->archive, data, &size, &at);
	*offset = at;
	if (result == ARCHIVE_EOF)
		return 0;
	if (result != ARCHIVE_OK)
		return unpacker->err = unpacker->err ?: -EBADMSG;
	/* A member that states its size has been counted, and a plain file may still be growing. */
	if (!unpacker->is_counted && check_limit(unpacker, size))
		return unpacker->err;
	return (ssize_t)size;
}

const char *unpacker_error(const struct unpacker *unpacker)
{
	return archive_error_string(unpacker->archive) ?: "its data are damaged";
}

bool unpacker_is_archive(const struct unpacker *unpacker)
{
	int format = archive_format(unpacker->archive);

	return format && format != ARCHIVE_FORMAT_RAW && format != ARCHIVE_FORMAT_EMPTY;
}

bool unpacker_is_compressed(const struct unpacker *unpacker)
{
	return archive_filter_count(unpacker->archive) > 1;
}

void unpacker_close(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	archive_read_free(unpacker->archive);
	close_descriptor(&unpacker->fd);
	free(unpacker);
}
