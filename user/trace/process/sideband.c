// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/sideband.h"

#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include "base/background.h"
#include "base/text.h"
#include "trace/process/cpu_buffers.h"
#include "trace/process/targets.h"
#include "trace/process/translator.h"

/* A large node has many buffers, and less happens on each of its CPUs. */
#define BUFFER_SIZE(cpus) ((cpus) <= 16 ? MIB : 256 * KIB)

/* Above this rate of notices, polling is cheaper. */
#define BUSY_WINDOW (50 * NS_PER_MS)
#define BUSY_NOTICES 100
#define POLL_INTERVAL (4 * NS_PER_MS)

#define DATA_BUFFER_SIZE (64 * KIB)
#define CPU_CHECK_INTERVAL (100 * NS_PER_MS)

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

#define TIMED_NOTICES                                                          \
	.sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1, .use_clockid = 1, \
	.clockid = CLOCK_MONOTONIC, .mmap2 = 1

static struct cpu_buffers notices = {
	.attributes = { TIMED_NOTICES, .mmap = 1, .comm = 1, .comm_exec = 1, .task = 1 },
};
/*
 * A new library has to be heard of at once, but each wake-up costs the process that causes it
 * microseconds. So that is left to a second event on each CPU, which is muted while we poll.
 */
static struct cpu_buffers bells = {
	.attributes = { .mmap = 1, .wakeup_watermark = 1 },
	.is_overwritten = true,
};
/* Mappings of data are many, so this is open only while a translator takes its code from them. */
static struct cpu_buffers data_notices = {
	.attributes = { TIMED_NOTICES, .mmap_data = 1, .wakeup_watermark = 1 },
	.size = DATA_BUFFER_SIZE,
};
static bool is_polling, is_closing;
static struct buf copies;
static VEC(struct pending) batch;
static uint64_t lost, recent_notices;

/* The kernel counts the changes to its devices, and a CPU is one. */
static bool have_devices_changed(void)
{
	static uint64_t known;
	__auto_free char *text = read_text_file(AT_FDCWD, "/sys/kernel/uevent_seqnum");
	uint64_t former = known;

	known = text ? strtoull(text, NULL, 10) : 0;
	return !text || known != former;
}

/* Returns how many CPUs it has begun to follow, or a negative errno. */
static int follow_cpus(void)
{
	int opened = cpu_buffers_open(&notices);
	int err = opened < 0 ? opened : cpu_buffers_open(&bells);

	if (opened && data_notices.count)
		cpu_buffers_open(&data_notices);
	return err < 0 ? err : opened;
}

int sideband_open(int epoll)
{
	int err;

	notices.epoll = bells.epoll = data_notices.epoll = epoll;
	notices.size = BUFFER_SIZE(get_nprocs_conf());
	notices.attributes.wakeup_watermark = notices.size / 4;
	bells.size = getpagesize();
	have_devices_changed();
	err = follow_cpus();
	if (err < 0)
		log_error(
			"cannot follow mappings with perf_event_open: %s (run as the host's root, with CAP_PERFMON)",
			strerror(-err));
	else
		translators_find();
	return MIN(err, 0);
}

/* What happened on a new CPU until now counts as a lost notice, which has /proc read again. */
static void check_cpus(void)
{
	static uint64_t checked_at;
	static int opened;

	if (!notices.count || now_ns() < checked_at + CPU_CHECK_INTERVAL)
		return;
	checked_at = now_ns();
	if (!have_devices_changed() && opened >= 0)
		return;
	opened = follow_cpus();
	if (opened)
		log_verbose(
			"a CPU has come online, so the mappings of all processes are read again");
	lost += opened != 0;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
		     size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t at = position % page->data_size, first = MIN(size, page->data_size - at);

	memcpy(to, data + at, first);
	memcpy((char *)to + first, data, size - first);
}

static void gather_one(struct perf_event_mmap_page *page, uint64_t until)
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

static void gather(const struct cpu_buffers *buffers, uint64_t until)
{
	batch.count = copies.size = 0;
	for (int cpu = 0; cpu < buffers->count; cpu++)
		if (buffers->cpus[cpu].page)
			gather_one(buffers->cpus[cpu].page, until);
	sort_by_first_word(batch.items, batch.count, sizeof(*batch.items));
}

static bool is_fork(const union notice *notice)
{
	return notice->header.type == PERF_RECORD_FORK && notice->fork.pid == notice->fork.tid;
}

static bool is_exec(const union notice *notice)
{
	return notice->header.type == PERF_RECORD_COMM &&
	       notice->header.misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void tell_translators(const union notice *notice)
{
	if (is_fork(notice))
		translators_note_fork((pid_t)notice->fork.pid, (pid_t)notice->fork.parent);
	else if (is_exec(notice))
		translators_note_exec((pid_t)notice->fork.pid);
	else if (notice->header.type == PERF_RECORD_MMAP2)
		translators_note_mapping((pid_t)notice->map.pid, notice->map.path);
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
	tell_translators(notice);
	if (is_closing)
		return;
	if (is_fork(notice))
		on_fork((pid_t)notice->fork.pid, (pid_t)notice->fork.parent, time);
	if (!process || process->ended_at <= time || process->seeded_at > time)
		return;
	if (is_exec(notice))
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

/* Returns whether translators may have mapped something that we have not heard of. */
static bool read_data_notices(uint64_t until)
{
	bool is_unsure = false;

	gather(&data_notices, until);
	vec_for_each(pending, &batch) {
		const union notice *notice = (const void *)(copies.data + pending->at);

		is_unsure |= notice->header.type == PERF_RECORD_LOST;
		if (notice->header.type == PERF_RECORD_MMAP2 && notice->map.inode)
			translators_note_data_mapping((pid_t)notice->map.pid);
	}
	if (!translators_need_data_mappings()) {
		cpu_buffers_close(&data_notices);
	} else if (!data_notices.count) {
		if (cpu_buffers_open(&data_notices) < 0)
			cpu_buffers_close(&data_notices);
		is_unsure = true;
	}
	return is_unsure;
}

static bool read_notices(void)
{
	/* What is newer stays: its cause may be in a buffer that we have already passed. */
	uint64_t until = now_ns();
	LOCK_PROCESSES();

	gather(&notices, until);
	vec_for_each(pending, &batch)
		apply((const void *)(copies.data + pending->at), pending->time);
	recent_notices += batch.count;
	return read_data_notices(until);
}

void sideband_read(void)
{
	uint64_t lost_before = lost;

	if (read_notices())
		translators_clean_all();
	check_cpus();
	if (lost != lost_before)
		translators_find();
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
	if (is_polling != was_polling)
		cpu_buffers_pause(&bells, is_polling);
	/* Once more after polling, for what came just before the bells were back. */
	return is_polling || was_polling ? now + POLL_INTERVAL : FOREVER;
}

uint64_t sideband_lost(void)
{
	return lost;
}

void sideband_close(void)
{
	is_closing = true;
	while (!background_wait_for(POLL_INTERVAL))
		sideband_read();
	cpu_buffers_close(&notices);
	cpu_buffers_close(&bells);
	cpu_buffers_close(&data_notices);
	free(batch.items);
	buf_free(&copies);
}
