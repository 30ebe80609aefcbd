// SPDX-License-Identifier: BSD-2-Clause
/* A perf.data whose samples are the events, with the mappings that their frames imply. */
#include <sys/stat.h>

#include "event/meaning.h"
#include "output/export/export.h"
#include "output/export/perf_file.h"
#include "analysis/storm.h"

#define PAGE_BYTES 4096ULL
#define JITDUMP_HEADER_BYTES 40
/* perf reads a jitdump when it meets the marker, which has to precede every sample. */
#define MARKER_TIME 1

/* What perf has been told about a thread or a page, as a hash, and from when on. */
struct told {
	struct row row;
	uint64_t fact, time;
};

struct perf {
	struct output output;
	struct perf_file file;
	struct export_target target;
	struct table told, jitdumps, storms;
	struct quota told_quota, jitdump_quota, storm_quota;
	struct buf chain;
	char *host, *kernel, *arch;
	bool has_jitdump, too_many_kinds;
};

/* Events of different threads are out of order, so an earlier one needs to be told again. */
static bool is_news(struct perf *perf, const struct key *key, uint64_t fact, uint64_t time)
{
	struct told *told = cache_get(&perf->told, key, sizeof(*told));

	if (told->row.count && told->fact == fact && told->time <= time)
		return false;
	told->row.count++;
	told->fact = fact;
	told->time = time;
	return true;
}

static uint64_t hash_of(const char *text)
{
	unsigned int hash;

	HASH_VALUE(text, strlen(text), hash);
	return hash;
}

static void name_thread(struct perf *perf, struct perf_origin origin, const char *comm)
{
	const struct key key = { .numbers = { origin.pid, origin.tid }, .texts = { "thread" } };

	if (comm && is_news(perf, &key, hash_of(comm), origin.time))
		perf_file_comm(&perf->file, origin, comm);
}

/* A frame does not say how far its mapping reaches, so only its own page is mapped. */
static void map_frame(struct perf *perf, struct perf_origin origin, const struct value *frame,
		      uint64_t ip)
{
	uint64_t offset = value_int(frame, "file_offset", 0);
	struct perf_mapping page = { .start = ip & ~(PAGE_BYTES - 1),
				     .size = PAGE_BYTES,
				     .path = value_string(frame, "module"),
				     .build_id = value_string(frame, "build_id") };
	const struct key key = { .numbers = { origin.pid, page.start } };

	if (!page.path || !value_get(frame, "file_offset"))
		return;
	page.file_offset = offset - (value_address(frame, "address") - page.start);
	if (is_news(perf, &key,
		    (hash_of(page.path) << 32 | hash_of(page.build_id ?: "")) ^ page.file_offset,
		    origin.time))
		perf_file_map(&perf->file, origin, &page);
}

static void add_frame(struct perf *perf, struct perf_origin origin, const struct value *frame)
{
	/* One byte back from a return address is the call, as with perf's own unwinder. */
	uint64_t ip = value_address(frame, "address") - (perf->chain.size > 0);

	/* perf finds inlined calls by itself, and a Python frame has no address of its own. */
	if (value_bool(frame, "inlined") || value_get(frame, "language") ||
	    !value_address(frame, "address") || perf->chain.size == PERF_MAX_FRAMES * sizeof(ip))
		return;
	map_frame(perf, origin, frame, ip);
	buf_put(&perf->chain, &ip, sizeof(ip));
}

static void build_chain(struct perf *perf, struct perf_origin origin, const struct event *event)
{
	const char *place = event->about->place;
	uint64_t address = place ? value_address(&event->fields, place) : 0;

	perf->chain.size = 0;
	if (address)
		buf_put(&perf->chain, &address, sizeof(address));
	value_for_each(frame, value_get(&event->fields, "stack"))
		add_frame(perf, origin, frame);
	if (place && !perf->chain.size)
		add_frame(perf, origin, value_get(&event->fields, place));
	storm_attribute(&perf->storms, event->pid, event, &perf->chain);
}

/* The path comes from the folder as it is now, so that a recording can be moved. */
static void mark_jitdump(struct perf *perf, const struct event *load)
{
	const char *name = event_text(load, "jitdump");
	size_t recording = reader_recording(perf->target.reader);
	const struct key key = { .numbers = { recording }, .texts = { name } };
	struct row *row = cache_get(&perf->jitdumps, &key, sizeof(*row));
	const char *folder = reader_folder(perf->target.reader, recording);
	__auto_free char *absolute = NULL, *path = NULL;
	struct stat info;

	if (!name || row->count++)
		return;
	if (!folder || perf->target.is_joined) {
		log_warning("perf cannot name the kernels of %s (export its folder alone)", name);
		return;
	}
	absolute = realpath(folder, NULL);
	path = xformat("%s/%s", absolute ?: folder, name);
	/* perf inject gives up on a file that is missing or empty, and writes beside any other. */
	if (strstr(name, "..") || stat(path, &info) || info.st_size < JITDUMP_HEADER_BYTES) {
		log_warning("%s is missing or empty, so perf cannot name its kernels", path);
		return;
	}
	perf_file_map(
		&perf->file, (struct perf_origin){ load->pid, load->pid, MARKER_TIME },
		&(struct perf_mapping){ .start = PAGE_BYTES, .size = PAGE_BYTES, .path = path });
	if (!perf->has_jitdump && access(folder, W_OK))
		log_warning("perf inject writes into %s, and you cannot (export a copy of it)",
			    folder);
	perf->has_jitdump = true;
}

static void keep_first(char **kept, const char *text)
{
	if (!*kept && text)
		*kept = xstring(text);
}

static void perf_write(struct output *output, const struct event *event)
{
	struct perf *perf = container_of(output, struct perf, output);
	struct perf_origin origin = { event->pid, event->tid ?: event->pid, event->mono_ns };
	int kind;

	keep_first(&perf->host, event->host);
	if (event_is(event, "start")) {
		keep_first(&perf->kernel, event_text(event, "kernel"));
		keep_first(&perf->arch, event_text(event, "arch"));
	}
	if (!event->pid)
		return;
	kind = perf_file_kind(&perf->file, event->type);
	if (kind < 0) {
		perf->too_many_kinds = true;
		return;
	}
	if (event_text(event, "jitdump"))
		mark_jitdump(perf, event);
	name_thread(perf, origin, event->comm);
	build_chain(perf, origin, event);
	perf_file_sample(&perf->file, origin, kind, event_weight(event), &perf->chain);
}

/* As one word of a shell command, to be freed. */
static char *quoted(const char *text)
{
	struct buf word = {}, shown = {};
	bool plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
					"0123456789+,-./:=@_")];

	for (; *text; text++)
		buf_put(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	buf_puts(&shown, plain ? "" : "'");
	buf_put_printable(&shown, buf_string(&word));
	buf_puts(&shown, plain ? "" : "'");
	buf_free(&word);
	return buf_string(&shown);
}

static void suggest_commands(const struct perf *perf, struct buf *advice)
{
	__auto_free char *self = realpath("/proc/self/exe", NULL);
	__auto_free char *wrapper_path = xformat("%s-objdump", self ?: "accelsnoop");
	__auto_free char *wrapper = quoted(wrapper_path), *file = quoted(perf->target.path);

	buf_printf(advice, "Next:\n  perf report -i %s --stdio\n  perf script -i %s\n", file, file);
	if (!perf->has_jitdump)
		return;
	buf_printf(advice,
		   "For GPU kernels, their source lines and their instructions:\n"
		   "  perf inject --jit -i %s -o %s.jit\n"
		   "  perf report -i %s.jit --stdio --no-children -g none --sort symbol,srcline\n"
		   "  perf annotate -i %s.jit --stdio --objdump=%s\n",
		   file, file, file, file, wrapper);
}

static int perf_close(struct output *output)
{
	struct perf *perf = container_of(output, struct perf, output);
	int err = perf->file.kind_count ? 0 : -ENODATA;

	perf_file_end(&perf->file, &(struct perf_machine){ perf->host, perf->kernel, perf->arch });
	if (perf->too_many_kinds)
		log_warning("events beyond the first %d types were left out", PERF_MAX_KINDS);
	if (err && perf->host)
		log_error("the recording holds no event of a process, and perf needs a sample "
			  "(see accelsnoop report)");
	suggest_commands(perf, perf->target.advice);
	table_clear(&perf->told);
	table_clear(&perf->storms);
	table_clear(&perf->jitdumps);
	buf_free(&perf->chain);
	free(perf->host);
	free(perf->kernel);
	free(perf->arch);
	free(perf);
	return err;
}

struct output *perf_open(const struct export_target *target)
{
	struct perf *perf = xzalloc(sizeof(*perf));

	perf->output = (struct output){ .write = perf_write, .close = perf_close };
	perf->target = *target;
	perf->told.quota = &perf->told_quota;
	perf->storms.quota = &perf->storm_quota;
	perf->jitdumps.quota = &perf->jitdump_quota;
	perf_file_begin(&perf->file, target->file);
	return &perf->output;
}
