// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/cpu_buffers.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static int open_one(const struct cpu_buffers *buffers, int cpu)
{
	struct perf_event_attr attributes = buffers->attributes;
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };
	void *page;
	int fd, err;

	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	attributes.watermark = 1;
	fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* the CPU is offline */
	page = epoll_ctl(buffers->epoll, EPOLL_CTL_ADD, fd, &readable) ?
		       MAP_FAILED :
		       mmap(NULL, getpagesize() + buffers->size,
			    PROT_READ | (buffers->is_overwritten ? 0 : PROT_WRITE), MAP_SHARED, fd,
			    0);
	if (page == MAP_FAILED) {
		err = -errno;
		close(fd);
		return err;
	}
	buffers->cpus[cpu] = (struct cpu_buffer){ fd, page };
	return 1;
}

static void close_one(const struct cpu_buffers *buffers, struct cpu_buffer *buffer)
{
	if (!buffer->page)
		return;
	munmap(buffer->page, getpagesize() + buffers->size);
	close(buffer->fd);
	buffer->page = NULL;
}

/* The clock of an event that has lost its CPU stands still. */
static bool is_running(const struct cpu_buffer *buffer)
{
	uint64_t first[2], later[2];

	return buffer->page && read(buffer->fd, first, sizeof(first)) == sizeof(first) &&
	       read(buffer->fd, later, sizeof(later)) == sizeof(later) && later[1] != first[1];
}

int cpu_buffers_open(struct cpu_buffers *buffers)
{
	int count = libbpf_num_possible_cpus(), opened = 0;

	if (count < 0)
		return count;
	buffers->cpus = buffers->cpus ?: xzalloc(count * sizeof(*buffers->cpus));
	buffers->count = count;
	for (int cpu = 0; cpu < count; cpu++) {
		int result;

		if (is_running(&buffers->cpus[cpu]))
			continue;
		close_one(buffers, &buffers->cpus[cpu]);
		result = open_one(buffers, cpu);
		if (result < 0)
			return result;
		opened += result;
	}
	return opened;
}

void cpu_buffers_pause(const struct cpu_buffers *buffers, bool pause)
{
	for (int cpu = 0; cpu < buffers->count; cpu++)
		if (buffers->cpus[cpu].page)
			ioctl(buffers->cpus[cpu].fd, PERF_EVENT_IOC_PAUSE_OUTPUT,
			      (unsigned long)pause);
}

void cpu_buffers_close(struct cpu_buffers *buffers)
{
	for (int cpu = 0; cpu < buffers->count; cpu++)
		close_one(buffers, &buffers->cpus[cpu]);
	free(buffers->cpus);
	buffers->cpus = NULL;
	buffers->count = 0;
}
