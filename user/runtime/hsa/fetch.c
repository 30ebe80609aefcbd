// SPDX-License-Identifier: BSD-2-Clause
/*
 * Gets a code object some time after its load, when its buffer or file may hold something else.
 * The runtime's own copy of the loaded image settles which source is still good, and is the last
 * resort.
 */
#include "inspect/gpu/uri.h"
#include "runtime/hsa/hsa.h"
#include "trace/kernel/kernel.h"

#define OBJECT_WORDS 12

int hsa_open_memory(pid_t pid)
{
	__auto_close int folder = procfs_open(pid);
	int memory = folder < 0 ? folder : openat(folder, "mem", O_RDONLY | O_CLOEXEC);

	return memory < 0 ? -errno : memory;
}

static struct spool *copy_range(int fd, uint64_t offset, uint64_t size, struct pending_load *load)
{
	struct spool *copy;

	if (fd < 0 || !size)
		return NULL;
	if (size > kernel_settings()->max_object_size) {
		load->size = size;
		return NULL;
	}
	copy = spool_new();
	if (!spool_copy(copy, fd, offset, size))
		return copy;
	spool_free(copy);
	return NULL;
}

struct file_search {
	pid_t pid;
	uint64_t address, offset;
	int handle;
	const struct fs_context *fs;
};

static void match_mapping(const struct mapping_notice *mapping, void *context)
{
	struct file_search *search = context;
	__auto_free char *link = NULL;

	if (search->handle >= 0 || search->address < mapping->start ||
	    search->address >= mapping->end)
		return;
	link = procfs_mapping_link(search->pid, mapping->start, mapping->end);
	search->handle = fs_find_outside(search->fs, link, mapping->device, mapping->inode);
	search->offset = search->address - mapping->start + mapping->offset;
}

void hsa_hold_mapped_file(const struct hit *hit, struct pending_load *load, const void *start,
			  size_t size)
{
	struct file_search search = { (pid_t)hit->record->pid, load->address, 0, -1,
				      &hit->process->fs };
	__auto_free void *found = xzalloc(size);
	__auto_close int fd = -1;

	procfs_each_mapping(search.pid, match_mapping, &search);
	fd = fs_reopen(&hit->process->fs, search.handle);
	close_descriptor(&search.handle);
	if (read_at(fd, search.offset, found, size) && !memcmp(found, start, size))
		load->file =
			xcopy(&(struct held_file){ fcntl(fd, F_DUPFD_CLOEXEC, 0), search.offset },
			      sizeof(*load->file));
}

void hsa_copy_held_file(struct pending_load *load)
{
	if (load->file && !load->bytes)
		load->bytes = copy_range(load->file->fd, load->file->offset, load->size, load);
}

/* A Segment points to an object that holds the device address, the host's copy and the size. */
static struct spool *copy_image(int memory, const struct before_node *loaded,
				struct frozen_object *frozen)
{
	uint64_t address, segment[OBJECT_WORDS], region[OBJECT_WORDS];

	if (loaded->segments_end - loaded->segments != sizeof(address) ||
	    !read_at(memory, loaded->segments, &address, sizeof(address)) ||
	    !read_at(memory, address, segment, sizeof(segment)))
		return NULL;
	for (size_t i = 0; i + 1 < OBJECT_WORDS; i++) {
		if (!read_at(memory, segment[i], region, sizeof(region)))
			continue;
		for (size_t j = 0; j + 2 < OBJECT_WORDS; j++)
			if (region[j] == frozen->delta && region[j + 2] == segment[i + 1])
				return copy_range(memory, region[j + 1], region[j + 2],
						  &frozen->load);
	}
	return NULL;
}

static struct spool *copy_by_uri(const struct fetcher *fetcher, struct frozen_object *frozen)
{
	struct inspect_request request = { inspect_code_uri, frozen->uri,
					   .size = strlen(frozen->uri) + 1 };
	__auto_close int file = -1;
	struct buf answer = {};
	struct code_uri uri;
	struct stat status;
	bool is_valid =
		!inspector_ask(fetcher->inspector, &request, &answer) && answer.size == sizeof(uri);

	if (is_valid)
		memcpy(&uri, answer.data, sizeof(uri));
	buf_free(&answer);
	if (!is_valid)
		return NULL;
	end_string(uri.path);
	if (!*uri.path)
		return copy_range(fetcher->memory, uri.offset, uri.size, &frozen->load);
	file = fs_open(fetcher->fs, uri.path);
	if (file < 0 || fs_stat(fetcher->fs, file, &status))
		return NULL;
	return copy_range(file, uri.offset, uri.size ?: (uint64_t)status.st_size, &frozen->load);
}

static int ask_of_image(const struct fetcher *fetcher, inspect_fn *function,
			const struct spool *image, const struct spool *other)
{
	struct inspect_request request = { function, .file_count = 2,
					   .files = { image->fd, other->fd } };
	struct buf answer = {};
	int err = inspector_ask(fetcher->inspector, &request, &answer);

	buf_free(&answer);
	return err;
}

static struct spool *if_matching(const struct fetcher *fetcher, const struct spool *image,
				 struct spool *candidate)
{
	if (!candidate || !ask_of_image(fetcher, inspect_match_image, image, candidate))
		return candidate;
	spool_free(candidate);
	return NULL;
}

/* The inspector writes to a file of its own, so that what is stored cannot change afterwards. */
static struct spool *rebuild(const struct fetcher *fetcher, const struct spool *image,
			     struct pending_load *load)
{
	struct spool *draft = spool_new(), *result = NULL;

	if (!draft->err && !ask_of_image(fetcher, inspect_rebuild_image, image, draft))
		result = copy_range(draft->fd, 0, lseek(draft->fd, 0, SEEK_END), load);
	spool_free(draft);
	return result;
}

void hsa_fetch_object(const struct fetcher *fetcher, struct frozen_object *frozen)
{
	struct pending_load *load = &frozen->load;
	struct before_node loaded = {};
	struct spool *image, *bytes = frozen->uri ? copy_by_uri(fetcher, frozen) : NULL;

	read_at(fetcher->memory, frozen->node - sizeof(loaded), &loaded, sizeof(loaded));
	image = copy_image(fetcher->memory, &loaded, frozen);
	if (image && image->err) {
		/* There is no room to check anything, and this says why. */
		spool_free(bytes);
		bytes = image;
	} else if (image) {
		bytes = if_matching(fetcher, image, bytes);
		/* A file that has been deleted is still mapped, as long as its reader lives. */
		if (!bytes) {
			bytes = copy_range(fetcher->memory, loaded.elf_address, loaded.elf_size,
					   load);
			bytes = if_matching(fetcher, image, bytes);
		}
		if (!bytes) {
			bytes = rebuild(fetcher, image, load);
			frozen->is_rebuilt = bytes;
		}
		spool_free(image);
	}
	if (!bytes)
		return;
	spool_free(load->bytes);
	load->bytes = bytes;
}
