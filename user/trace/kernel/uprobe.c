// SPDX-License-Identifier: BSD-2-Clause
#include "trace/kernel/uprobe.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Bit 0 means a return probe, both in a link's flags and in a perf event's config. */
#define ON_RETURN 1

/* BPF_LINK_CREATE's part of union bpf_attr, as of Linux 6.6. */
struct multi_link_attributes {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

int uprobe_attach_many(const struct uprobe_request *request)
{
	struct multi_link_attributes attributes = {
		.program = request->program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)request->path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = request->count,
		.flags = request->on_return ? ON_RETURN : 0,
		.pid = request->pid,
	};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return link < 0 ? -errno : link;
}

int uprobe_event_type(void)
{
	static _Atomic int type = -1;
	__auto_free char *text =
		type < 0 ? read_text_file(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type") :
			   NULL;

	if (text)
		type = (int)strtol(text, NULL, 10);
	return type;
}

int uprobe_attach_one(const struct uprobe_request *request, uint32_t index)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = uprobe_event_type(),
		.config = request->on_return ? ON_RETURN : 0,
		.uprobe_path = (uintptr_t)request->path,
		.probe_offset = request->offsets[index],
	};
	LIBBPF_OPTS(bpf_link_create_opts, options);
	/* A program runs on every CPU, whichever the event names. */
	int event = (int)syscall(SYS_perf_event_open, &attributes, request->pid ?: -1,
				 request->pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
	int link;

	if (event < 0)
		return -errno;
	if (request->cookies) {
		options.perf_event.bpf_cookie = request->cookies[index];
		link = bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);
	} else if (ioctl(event, PERF_EVENT_IOC_SET_BPF, request->program)) {
		link = -errno;
	} else {
		return event;
	}
	close(event);
	return link;
}
