// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/sideband.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "trace/process/targets.h"

/* A large node has many buffers, and less happens on each of its CPUs. */
#define BUFFER_SIZE(cpus) ((cpus) <= 16 ? MIB : 256 * KIB)

/* Above this rate of notices, polling is cheaper. */
#define BUSY_WINDOW (50 * NS_PER_MS)
#define BUSY_NOTICES 100
#define POLL_INTERVAL (4 * NS_PER_MS)

struct buffer {
	int fd;
	size_t size;
	struct perf_event_mmap_page *page;
};

/* Each notice is followed by its time. */
union notice {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent, tid, parent_tid;
	} fork;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} map;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
};

struct pending {
	uint64_t time;
	size_t at; /* in `copies` */
};

typedef VEC(struct buffer) buffer_list;

static buffer_list buffers;
/*
 * A new library has to be heard of at once, but each wake-up costs the process that causes it
 * microseconds. So that is left to a second event on each CPU, which is muted while we poll.
 */
static buffer_list bells;
static bool is_polling;
static int waiter;
static struct buf copies;
static VEC(struct pending) batch;
static uint64_t lost, recent_notices;

static int open_buffer(struct perf_event_attr attributes, int cpu, size_t size, buffer_list *list)
{
	struct buffer buffer = { .size = getpagesize() + size };

	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.watermark = 1;
	buffer.fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (buffer.fd < 0)
		return errno == ENODEV ? 0 : -errno; /* the CPU is offline */
	/* A buffer that is mapped read-only is overwritten, and so never needs emptying. */
	buffer.page = mmap(NULL, buffer.size, PROT_READ | (list == &bells ? 0 : PROT_WRITE),
			   MAP_SHARED, buffer.fd, 0);
	*vec_add(list) = buffer;
	if (buffer.page == MAP_FAILED ||
	    epoll_ctl(waiter, EPOLL_CTL_ADD, buffer.fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return -errno;
	return 0;
}

int sideband_open(int epoll)
{
	int cpus = libbpf_num_possible_cpus(), err = 0;
	const struct perf_event_attr bell = { .mmap = 1, .wakeup_watermark = 1 };
	const struct perf_event_attr notices = {
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.wakeup_watermark = BUFFER_SIZE(cpus) / 4,
	};

	waiter = epoll;
	for (int cpu = 0; cpu < cpus && !err; cpu++) {
		err = open_buffer(notices, cpu, BUFFER_SIZE(cpus), &buffers);
		err = err ?: open_buffer(bell, cpu, getpagesize(), &bells);
	}
	if (err)
		log_error(
			"cannot follow mappings with perf_event_open: %s (run as the host's root, with CAP_PERFMON)",
			strerror(-err));
	return err;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
		     size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t at = position % page->data_size, first = MIN(size, page->data_size - at);

	memcpy(to, data + at, first);
	memcpy((char *)to + first, data, size - first);
}

static void gather(struct perf_event_mmap_page *page, uint64_t until)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	struct perf_event_header header;
	uint64_t time;

	for (; tail < head; tail += header.size) {
		copy_out(page, tail, &header, sizeof(header));
		copy_out(page, tail + header.size - sizeof(time), &time, sizeof(time));
		if (time > until)
			break;
		*vec_add(&batch) = (struct pending){ time, copies.size };
		copy_out(page, tail, buf_room(&copies, header.size), header.size);
		copies.size += header.size;
	}
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static void on_fork(pid_t pid, pid_t parent_pid, uint64_t time)
{
	struct traced_process *parent = process_find(parent_pid, time),
			      *known = process_find(pid, FOREVER);

	if (known && known->seeded_at > time)
		return;
	if ((parent && parent->ended_at > time) || targets_are_all())
		process_add(pid, time, parent);
	else if (known)
		known->ended_at = MIN(known->ended_at, time); /* a bystander has its number now */
}

static void apply(const union notice *notice, uint64_t time)
{
	struct traced_process *process = process_find((pid_t)notice->fork.pid, time);

	if (notice->header.type == PERF_RECORD_LOST)
		lost += notice->lost.count;
	/* Outside our PID namespace. */
	if (notice->header.type == PERF_RECORD_LOST || !notice->fork.pid)
		return;
	if (notice->header.type == PERF_RECORD_FORK && notice->fork.pid == notice->fork.tid)
		on_fork((pid_t)notice->fork.pid, (pid_t)notice->fork.parent, time);
	if (!process || process->ended_at <= time || process->seeded_at > time)
		return;
	if (notice->header.type == PERF_RECORD_COMM &&
	    notice->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		process_exec(process, time);
	if (notice->header.type == PERF_RECORD_MMAP2)
		targets_map(process,
			    &(struct mapping_notice){
				    .start = notice->map.start,
				    .end = notice->map.start + notice->map.size,
				    .offset = notice->map.offset,
				    .device = makedev(notice->map.major, notice->map.minor),
				    .inode = notice->map.inode,
				    .generation = notice->map.generation,
				    .path = notice->map.path,
			    },
			    time);
}

void sideband_read(void)
{
	/* What is newer stays: its cause may be in a buffer that we have already passed. */
	uint64_t until = now_ns();
	LOCK_PROCESSES();

	batch.count = copies.size = 0;
	vec_for_each(buffer, &buffers)
		gather(buffer->page, until);
	sort_by_first_word(batch.items, batch.count, sizeof(*batch.items));
	vec_for_each(pending, &batch)
		apply((const void *)(copies.data + pending->at), pending->time);
	recent_notices += batch.count;
}

uint64_t sideband_next_read(void)
{
	static uint64_t window_start;
	uint64_t now = now_ns();
	bool was_polling = is_polling;

	if (recent_notices >= BUSY_NOTICES || now > window_start + BUSY_WINDOW) {
		is_polling = recent_notices >= BUSY_NOTICES;
		recent_notices = 0;
		window_start = now;
	}
	vec_for_each(bell, &bells)
		if (is_polling != was_polling)
			ioctl(bell->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)is_polling);
	/* Once more after polling, for what came just before the bells were back. */
	return is_polling || was_polling ? now + POLL_INTERVAL : FOREVER;
}

uint64_t sideband_lost(void)
{
	return lost;
}

static void close_buffers(buffer_list *list)
{
	vec_for_each(buffer, list) {
		munmap(buffer->page, buffer->size);
		close(buffer->fd);
	}
	free(list->items);
}

void sideband_close(void)
{
	close_buffers(&buffers);
	close_buffers(&bells);
	free(batch.items);
	buf_free(&copies);
}
