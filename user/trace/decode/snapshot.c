// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode/snapshot.h"

#include <dirent.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include "event/loss.h"
#include "trace/decode/frames.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/task.h"
#include "trace/process/python_capture.h"

/*
 * Each try waits twice as long for a running thread as the one before, about half a second in all.
 */
#define TRIES_MAX 12
#define FIRST_WAIT_US 150
#define BACKLOG_MAX 256
#define STOP_PATIENCE_S 2

struct snapshots {
	struct queue queue;
	pthread_t thread;
	_Atomic bool is_stopping;
};

struct request {
	pid_t pid;
	enum snapshot_trigger trigger;
};

static void put_record(struct buf *records, const void *head, size_t head_size, const void *data,
		       size_t size)
{
	uint64_t total = head_size + size;

	buf_put(records, &total, sizeof(total));
	buf_put(records, head, head_size);
	buf_put(records, data, size);
	buf_put(records, &(uint64_t){ 0 }, roundup(total, sizeof(total)) - total);
}

static void put_blob(struct buf *records, struct record head, enum blob_slot slot, const void *data,
		     size_t size)
{
	head.kind = RECORD_BLOB;
	put_record(records, &(struct blob_record){ head, slot, size, 0 },
		   sizeof(struct blob_record), data, size);
}

/* A thread's stack ends below its thread pointer, and the main thread's below the environment. */
static size_t stack_size(const struct task_look *look)
{
	uint64_t sp = look->registers.sp;

	return MIN(kernel_settings()->stack_size,
		   MIN(look->main_stack_end - sp, look->thread_pointer - sp));
}

static ssize_t read_some(pid_t tid, uint64_t address, void *to, size_t size)
{
	return process_vm_readv(tid, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);
}

static bool read_all(void *head, uint64_t address, void *to, size_t size)
{
	return read_some((pid_t)((struct record *)head)->tid, address, to, size) == (ssize_t)size;
}

/* The copy counts only if the thread has been off the CPUs from before it until after it. */
static bool copy_parked(int folder, const struct task_look *look, struct record head,
			struct buf *records)
{
	__auto_free void *stack = xresize(NULL, 1, stack_size(look));
	ssize_t size = read_some((pid_t)head.tid, look->registers.sp, stack, stack_size(look));
	struct task_look after;
	struct buf python = {};
	bool is_true;

	python_capture((pid_t)head.pid, look->thread_pointer, read_all, &head, &python);
	is_true = size > 0 && !task_look(folder, &after) && !after.is_on_cpu &&
		  after.switches == look->switches;
	if (is_true) {
		put_blob(records, head, BLOB_REGISTERS, &look->registers, sizeof(look->registers));
		put_blob(records, head, BLOB_STACK, stack, size);
		put_blob(records, head, BLOB_PYTHON, python.data, python.size);
	}
	buf_free(&python);
	return is_true;
}

static bool sample_running(pid_t tid, enum snapshot_trigger trigger, useconds_t wait)
{
	int sample = task_begin_sample(tid, trigger);

	usleep(wait);
	return sample >= 0 && task_end_sample(sample);
}

static enum thread_state state_of(char letter)
{
	switch (letter) {
	case 'R':
		return THREAD_RUNNING;
	case 'D':
		return THREAD_IO;
	case 'T':
	case 't':
		return THREAD_STOPPED;
	default:
		return THREAD_SLEEPING;
	}
}

/* Adds nothing to @records for a thread that is gone, or that has sent its own stack. */
static void take_thread(const struct request *request, pid_t tid, struct buf *records)
{
	__auto_free char *path = xformat("/proc/%d/task/%d", request->pid, tid);
	__auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct thread_record record = { { .pid = request->pid, .tid = tid, .kind = RECORD_THREAD },
					.trigger = request->trigger };
	struct task_look look = {};
	struct task_status status;

	for (int tries = 0; tries < TRIES_MAX; tries++) {
		int err = folder < 0 ? -errno : task_look(folder, &look);

		record.head.time = now_ns();
		if (err == -ESRCH || err == -ENOENT)
			return;
		if (err || !procfs_task_status(request->pid, tid, &status))
			break;
		copy_string(record.head.comm, status.name);
		record.state = state_of(status.state);
		if (!look.is_on_cpu && copy_parked(folder, &look, record.head, records))
			break;
		/* A thread that wakes too often to be copied runs often enough to be sampled. */
		if (sample_running(tid, request->trigger, FIRST_WAIT_US << tries))
			return;
	}
	put_record(records, &record, sizeof(record), NULL, 0);
}

static void take_process(struct decoder *decoder, struct parcel *parcel)
{
	const struct request *request = (const void *)parcel->data;
	__auto_free char *path = xformat("/proc/%d/task", request->pid);
	DIR *threads = opendir(path);
	struct buf records = {};

	for (struct dirent *entry; threads && (errno = 0, entry = readdir(threads));) {
		uint64_t tid;

		if (decoder->snapshots->is_stopping)
			break;
		records.size = 0;
		if (parse_number(entry->d_name, 10, &tid))
			take_thread(request, (pid_t)tid, &records);
		if (records.size)
			decoder_post(decoder, decoder_handle_records, records.data, records.size);
	}
	if (errno && !procfs_means_gone(errno))
		loss_admit("stack", request->pid, "cannot list the threads of process %d: %m",
			   request->pid);
	if (threads)
		closedir(threads);
	buf_free(&records);
}

static void *run(void *argument)
{
	struct decoder *decoder = argument;

	for (;;) {
		__auto_free struct parcel *parcel = queue_take(&decoder->snapshots->queue, true);

		if (!parcel->handle)
			return NULL;
		parcel->handle(decoder, parcel);
	}
}

static bool post(struct decoder *decoder, parcel_fn *handle, const void *data, size_t size)
{
	struct parcel *parcel;

	if (decoder->is_finishing)
		return false;
	if (!decoder->snapshots) {
		decoder->snapshots = xcopy(&(struct snapshots){ .queue = QUEUE_INITIALIZER },
					   sizeof(struct snapshots));
		if (start_thread(&decoder->snapshots->thread, "snapshots", run, decoder)) {
			free(decoder->snapshots);
			decoder->snapshots = NULL;
			loss_admit("stack", 0, "cannot take stacks without a thread for it");
			return false;
		}
	}
	parcel = parcel_new(handle, size);
	memcpy(parcel->data, data, size);
	queue_put(&decoder->snapshots->queue, parcel);
	return true;
}

void snapshot_request(struct decoder_process *process, enum snapshot_trigger trigger)
{
	struct request request = { process->traced->pid, trigger };

	post(process->decoder, take_process, &request, sizeof(request));
}

bool snapshot_is_behind(const struct decoder *decoder)
{
	return decoder->snapshots &&
	       decoder->snapshots->queue.bytes >
		       BACKLOG_MAX * (sizeof(struct parcel) + sizeof(struct request));
}

static void notify(struct decoder *decoder __maybe_unused, struct parcel *parcel)
{
	eventfd_write(*(int *)parcel->data, 1);
}

void snapshot_notify(struct decoder *decoder, int eventfd)
{
	if (!post(decoder, notify, &eventfd, sizeof(eventfd)))
		eventfd_write(eventfd, 1);
}

void snapshot_stop(struct decoder *decoder)
{
	struct timespec deadline = { .tv_sec = time(NULL) + STOP_PATIENCE_S };
	struct snapshots *snapshots = decoder->snapshots;

	if (!snapshots)
		return;
	snapshots->is_stopping = true;
	queue_put(&snapshots->queue, parcel_new(NULL, 0));
	if (pthread_timedjoin_np(snapshots->thread, NULL, &deadline))
		return;
	free(snapshots);
	decoder->snapshots = NULL;
}

void snapshot_describe(const struct hit *hit, const struct stack *stack, bool is_alive,
		       struct value *fields)
{
	uint32_t mapped = decoder_process_runtimes(hit->process, hit->record->time);
	struct hit own = *hit;

	for (int i = 0; runtimes[i]; i++) {
		if (!(mapped & 1 << i || hit->process->states[i]) || !runtimes[i]->describe_thread)
			continue;
		own.state = decoder_process_state(hit->process, i);
		runtimes[i]->describe_thread(&own, stack, is_alive, fields);
	}
}

struct event *snapshot_event(const struct hit *hit, const struct stack *stack,
			     enum snapshot_trigger trigger, enum thread_state state)
{
	static const char *const triggers[] = { "request", "stall", "kill" };
	static const char *const states[] = { NULL, "running", "sleeping", "io", "stopped" };
	struct event *event = hit_event(hit, "process.stack");

	value_add_string(&event->fields, "trigger", triggers[trigger]);
	value_add_string(&event->fields, "state", states[state]);
	snapshot_describe(hit, stack, trigger != TRIGGER_KILL, &event->fields);
	frames_add_stack(event, stack);
	if (!stack) {
		const char *cause = trigger == TRIGGER_KILL ?
					    "the ring buffer was full (raise --buffer-size)" :
					    "it could be neither read nor sampled";

		value_add_string(&event->fields, "missing", cause);
		loss_admit("stack", event->pid, "thread %d of process %d has no stack: %s",
			   event->tid, event->pid, cause);
	}
	return event;
}
