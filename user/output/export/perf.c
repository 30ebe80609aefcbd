// SPDX-License-Identifier: BSD-2-Clause
/* A perf.data whose samples are the events, with the mappings that their frames imply. */
#include "event/meaning.h"
#include "inspect/gpu/code_object.h"
#include "output/export/jitdumps.h"
#include "output/export/perf_file.h"
#include "analysis/storm.h"

#define PAGE_BYTES 4096ULL
/* perf writes a file for each kernel, and starts addr2line for each of those. */
#define KERNELS_MANY 500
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
	struct table told, storms;
	struct quota told_quota, storm_quota;
	struct jitdumps *jitdumps;
	uint64_t kernel_count;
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

static void mark_jitdump(int pid, const char *path, void *context)
{
	__auto_free char *folder = xformat("%.*s", (int)(basename(path) - path - 1), path);
	struct perf *perf = context;

	perf_file_map(
		&perf->file, (struct perf_origin){ pid, pid, MARKER_TIME },
		&(struct perf_mapping){ .start = PAGE_BYTES, .size = PAGE_BYTES, .path = path });
	if (!perf->has_jitdump && access(folder, W_OK))
		log_warning("perf inject writes into %s, and you cannot (export a copy of it)",
			    folder);
	perf->has_jitdump = true;
}

static bool is_wanted(struct perf *perf, const struct event *event)
{
	if (!event_is(event, "hsa.kernel"))
		return event->pid;
	if (!code_name_matches(perf->target.kernels, event_text(event, "name") ?: "",
			       event_text(event, "symbol") ?: ""))
		return false;
	perf->kernel_count++;
	return event->pid;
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
	if (!is_wanted(perf, event))
		return;
	kind = perf_file_kind(&perf->file, event->type);
	if (kind < 0) {
		perf->too_many_kinds = true;
		return;
	}
	if (event_is(event, "hsa.load"))
		jitdumps_add_load(perf->jitdumps, event);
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
	if (perf->kernel_count > KERNELS_MANY)
		buf_printf(
			advice,
			"perf would take minutes over the lines of %ju GPU kernels. For those, export "
			"again with --kernels NAME.\n",
			(uintmax_t)perf->kernel_count);
	if (!perf->has_jitdump || perf->kernel_count > KERNELS_MANY)
		return;
	buf_printf(advice,
		   "For GPU kernels, their source lines and their instructions:\n"
		   "  perf inject --jit -i %s -o %s.jit\n"
		   "  perf report -i %s.jit --stdio --no-children -g none --sort srcline,symbol\n"
		   "  perf annotate -i %s.jit --stdio --objdump=%s\n",
		   file, file, file, file, wrapper);
}

static int perf_close(struct output *output)
{
	struct perf *perf = container_of(output, struct perf, output);
	int err = perf->file.kind_count ? 0 : -ENODATA;

	jitdumps_finish(perf->jitdumps, mark_jitdump, perf);
	perf_file_end(&perf->file, &(struct perf_machine){ perf->host, perf->kernel, perf->arch });
	if (perf->target.kernels && !perf->kernel_count)
		log_warning("no kernel that was loaded has %s in its name", perf->target.kernels);
	if (perf->too_many_kinds)
		log_warning("events beyond the first %d types were left out", PERF_MAX_KINDS);
	if (err && perf->host)
		log_error("the recording holds no event of a process, and perf needs a sample "
			  "(see accelsnoop report)");
	suggest_commands(perf, perf->target.advice);
	table_clear(&perf->told);
	table_clear(&perf->storms);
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
	perf->jitdumps = jitdumps_new(&perf->target);
	perf_file_begin(&perf->file, target->file);
	return &perf->output;
}
