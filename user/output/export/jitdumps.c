// SPDX-License-Identifier: BSD-2-Clause
#include "output/export/jitdumps.h"

#include <sys/stat.h>
#include <uthash.h>

#include "event/meaning.h"
#include "output/jitdump_file.h"

struct load {
	int tid;
	uint64_t time, base;
	char *object;
};

struct dump {
	char *key, *path; /* the path is NULL while there is no file for perf */
	char *recorded; /* the name that the recording gives it, or NULL */
	int pid;
	size_t recording;
	bool is_rebuilt;
	uint64_t next_index;
	/*
	 * While the recording's own file will do: what it holds, and the loads that it has covered.
	 */
	load_times times;
	VEC(struct load) loads;
	uint64_t kernels_at_once; /* of the latest loads, which share their time */
	UT_hash_handle hh;
};

struct jitdumps {
	const struct export_target *target;
	struct dump *dumps;
	struct inspector inspector;
	unsigned int rebuilt;
	uint64_t missed;
	int first_err;
};

struct jitdumps *jitdumps_new(const struct export_target *target)
{
	return xcopy(&(struct jitdumps){ .target = target }, sizeof(struct jitdumps));
}

/* The path comes from the folder as it is now, so that a recording can be moved. */
static void find_recorded(const struct export_target *target, struct dump *dump, const char *name)
{
	const char *folder = reader_folder(target->reader, dump->recording);
	__auto_free char *absolute = folder ? realpath(folder, NULL) : NULL;
	__auto_close int fd = -1;

	/* perf inject writes beside the file, so it must not be led out of the folder. */
	if (!name || !absolute || strstr(name, "..") || target->is_joined || target->kernels)
		return;
	fd = reader_open_file(target->reader, dump->recording, name);
	dump->times = jitdump_read_times(fd);
	if (fd >= 0 && lseek(fd, 0, SEEK_END) >= JITDUMP_HEADER_SIZE)
		dump->path = xformat("%s/%s", absolute, name);
}

static struct dump *dump_of(struct jitdumps *jitdumps, const struct event *load)
{
	size_t recording = reader_recording(jitdumps->target->reader);
	const char *name = event_text(load, "jitdump");
	__auto_free char *key = xformat("%zu %d %s", recording, load->pid, name ?: "");
	struct dump *dump;

	HASH_FIND_STR(jitdumps->dumps, key, dump);
	if (dump)
		return dump;
	dump = xzalloc(sizeof(*dump));
	*dump = (struct dump){ xstring(key), .pid = load->pid, .recording = recording };
	dump->recorded = name ? xstring(name) : NULL;
	find_recorded(jitdumps->target, dump, name);
	HASH_ADD_KEYPTR(hh, jitdumps->dumps, dump->key, strlen(key), dump);
	return dump;
}

static bool covers(struct dump *dump, const struct event *load)
{
	const load_times *times = &dump->times;
	uint64_t time = load->mono_ns;

	if (!dump->loads.count || dump->loads.items[dump->loads.count - 1].time != time)
		dump->kernels_at_once = 0;
	dump->kernels_at_once += event_amount(load, "kernels");
	return dump->path &&
	       dump->kernels_at_once <=
		       count_up_to(times->items, times->count, sizeof(time), time) -
			       count_up_to(times->items, times->count, sizeof(time), time - 1);
}

/* perf insists on the file's name, and two processes may have had one pid. */
static int create(struct jitdumps *jitdumps, struct dump *dump)
{
	__auto_free char *top = xformat("%s.dumps", jitdumps->target->path);
	__auto_free char *folder = xformat("%s/%u", top, ++jitdumps->rebuilt);
	__auto_free char *absolute = NULL;

	if ((mkdir(top, 0777) && errno != EEXIST) || (mkdir(folder, 0777) && errno != EEXIST) ||
	    !(absolute = realpath(folder, NULL)))
		return -errno;
	dump->path = xformat("%s/jit-%d.dump", absolute, dump->pid);
	return unlink(dump->path) && errno != ENOENT ? -errno : 0;
}

static int append(struct jitdumps *jitdumps, struct dump *dump, const struct load *load)
{
	__auto_close int fd =
		reader_open_file(jitdumps->target->reader, dump->recording, load->object);
	__auto_close int out = -1;
	struct code_object object;
	struct code_image image = { &object, .fd = fd };
	struct jitdump_load wanted = { dump->pid, load->tid, load->time, &image,
				       jitdumps->target->kernels };
	int err = fd < 0 ? fd : code_object_read(&jitdumps->inspector, fd, &object);

	if (err)
		return err;
	image.delta = load->base - object.summary->header.start;
	err = dump->path ? 0 : create(jitdumps, dump);
	out = err || !dump->path ?
		      -1 :
		      open(dump->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (!err)
		err = out < 0 ? -errno : jitdump_append_load(out, &wanted, &dump->next_index);
	code_object_free(&object);
	return err;
}

static void forget_loads(struct dump *dump)
{
	vec_for_each(load, &dump->loads)
		free(load->object);
	dump->loads.count = 0;
}

void jitdumps_add_load(struct jitdumps *jitdumps, const struct event *load)
{
	struct dump *dump = dump_of(jitdumps, load);
	const char *object = event_text(load, "object");
	bool is_covered = !dump->is_rebuilt && covers(dump, load);

	if (!object)
		return;
	*vec_add(&dump->loads) =
		(struct load){ load->tid, load->mono_ns, value_address(&load->fields, "base"),
			       xformat("objects/%s", basename(object)) };
	if (is_covered)
		return;
	if (!dump->is_rebuilt) {
		free(dump->path);
		dump->path = NULL;
		dump->is_rebuilt = true;
	}
	vec_for_each(waiting, &dump->loads) {
		int err = append(jitdumps, dump, waiting);

		jitdumps->missed += err != 0;
		jitdumps->first_err = jitdumps->first_err ?: err;
	}
	forget_loads(dump);
}

void jitdumps_finish(struct jitdumps *jitdumps,
		     void (*visit)(int pid, const char *path, void *context), void *context)
{
	struct stat status;

	if (jitdumps->missed)
		log_warning(
			"perf cannot name the kernels of %ju loads: their jitdump is missing or "
			"cut, and could not be rebuilt from objects/ (%s)",
			(uintmax_t)jitdumps->missed, strerror(-jitdumps->first_err));
	hash_for_each_removed(dump, jitdumps->dumps) {
		/* perf inject gives up on a file that is missing or empty. */
		if (dump->path && !stat(dump->path, &status) && status.st_size)
			visit(dump->pid, dump->path, context);
		else if (dump->recorded && !dump->is_rebuilt)
			log_warning("%s is missing or empty, so perf cannot name its kernels",
				    dump->recorded);
		forget_loads(dump);
		free(dump->recorded);
		free(dump->loads.items);
		free(dump->times.items);
		free(dump->path);
		free(dump->key);
		free(dump);
	}
	inspector_stop(&jitdumps->inspector);
	free(jitdumps);
}
