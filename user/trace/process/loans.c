// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/loans.h"

#include <utlist.h>

#include "base/background.h"
#include "event/loss.h"
#include "inspect/module.h"
#include "trace/process/debug_search.h"

/* Long enough for the next step of a job to find its files still parsed. */
#define GRACE (4 * NS_PER_S)
#define REFUSAL_TIME (300 * NS_PER_S)
#define OPEN_TIME_MAX (3 * NS_PER_S)
#define OVERDUE_PER_USER_MAX 4

/* The opening of a file, on a thread that is left behind if it takes too long. */
struct errand {
	struct traced_process *process;
	struct fs_context fs;
	struct mapping mapping;
	struct file_request request;
	int result;
	bool is_done, is_overdue;
	struct errand *prev, *next;
};

/* Under the process lock. */
static struct errand *errands;
static pthread_cond_t errand_done = PTHREAD_COND_INITIALIZER;

uint64_t loans_module(const struct loans *loans, const struct fs_context *fs,
		      const struct file *file)
{
	uint64_t module = file->inode ? module_id_of(file->serial, fs->rights.uid) : 0;

	vec_for_each(refusal, &loans->refusals)
		if (refusal->module == module)
			return 0;
	return module;
}

void loans_refuse(struct loans *loans, uint64_t module)
{
	*vec_add(&loans->refusals) = (struct refusal){ module, now_ns() + REFUSAL_TIME };
}

static void end_refusals(struct loans *loans, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(refusal, &loans->refusals)
		if (refusal->until > now)
			loans->refusals.items[kept++] = *refusal;
	loans->refusals.count = kept;
}

static void end_errand(struct errand *errand)
{
	DL_DELETE(errands, errand);
	file_put(errand->mapping.file);
	process_put(errand->process);
	free(errand);
}

static int open_file(struct errand *errand)
{
	__auto_close int handle = -1;

	if (errand->request.kind != WANT_MODULE)
		return debug_search_open(&errand->request, &errand->fs, errand->mapping.file->path);
	handle = mapping_find_file(errand->process->pid, &errand->fs, &errand->mapping);
	return fs_reopen(&errand->fs, handle);
}

static void run_errand(void *argument)
{
	struct errand *errand = argument;
	__auto_close int fd = open_file(errand);
	LOCK_PROCESSES();

	if (errand->is_overdue) {
		end_errand(errand);
		return;
	}
	errand->result = fd;
	errand->is_done = true;
	fd = -1;
	pthread_cond_broadcast(&errand_done);
}

static bool is_hopeless(const struct fs_context *fs, const struct file *file)
{
	const struct errand *errand;
	size_t own = 0;

	DL_FOREACH(errands, errand)
		if (errand->fs.rights.uid == fs->rights.uid &&
		    (errand->mapping.file->device == file->device || ++own == OVERDUE_PER_USER_MAX))
			return true;
	return false;
}

static int open_in_time(struct traced_process *process, const struct fs_context *fs,
			const struct mapping *mapping, struct file_request *request)
{
	uint64_t deadline = now_ns() + OPEN_TIME_MAX;
	struct errand *errand;
	int result = -EAGAIN;

	if (is_hopeless(fs, mapping->file))
		return -ETIMEDOUT;
	errand = xzalloc(sizeof(*errand));
	*errand = (struct errand){ process_get(process), *fs, *mapping, .request = *request };
	file_get(mapping->file);
	DL_APPEND(errands, errand);
	if (background_start(run_errand, errand)) {
		while (!errand->is_done && wait_until(&errand_done, &process_lock, deadline))
			;
		errand->is_overdue = !errand->is_done;
		if (errand->is_overdue)
			return -ETIMEDOUT;
		result = errand->result;
		*request = errand->request;
	}
	end_errand(errand);
	return result;
}

static struct loan *loan_of(struct loans *loans, struct file *file)
{
	struct loan *loan;

	vec_for_each(known, &loans->files)
		if (known->serial == file->serial)
			return known;
	loan = vec_add(&loans->files);
	*loan = (struct loan){ .file = file, .serial = file->serial };
	file_get(file);
	file->loans++;
	return loan;
}

int loans_open(struct loans *loans, struct traced_process *process, const struct fs_context *fs,
	       const struct mapping *mapping, struct file_request *request)
{
	LOCK_PROCESSES();
	struct loan *loan = loan_of(loans, mapping->file);
	int fd = open_in_time(process, fs, mapping, request);
	/* A user need not be able to read what they run, and most files have no debug file. */
	bool is_loss = fd == -ETIMEDOUT || (request->kind == WANT_MODULE && fd < 0 &&
					    fd != -EACCES && fd != -ENOEXEC && !is_shortage(fd));

	/* Apptainer waits a second for its image to be released, and then complains. */
	loan->grace = fs_is_foreign(fs) ? 0 : GRACE;
	loan->wanted_at = now_ns();
	if (is_loss && !loan->is_admitted && !file_is_memory(mapping->file))
		loss_admit("stack", process->pid, "cannot read %s: %s; its frames have no names",
			   mapping->file->path,
			   fd == -ETIMEDOUT ? "its file system does not answer" : strerror(-fd));
	loan->is_admitted |= is_loss;
	return fd;
}

static void end_loans(struct loans *loans, uint64_t now, struct buf *serials)
{
	size_t kept = 0;
	LOCK_PROCESSES();

	vec_for_each(loan, &loans->files) {
		if (loan->file->holders && loan->file->serial == loan->serial && now != FOREVER)
			loan->wanted_at = now;
		if (now - loan->wanted_at <= loan->grace) {
			loans->files.items[kept++] = *loan;
			continue;
		}
		buf_put(serials, &loan->serial, sizeof(loan->serial));
		loan->file->loans--;
		file_put(loan->file);
	}
	loans->files.count = kept;
}

void loans_recall(struct loans *loans, struct inspector *inspector)
{
	struct inspect_request request = { .function = inspect_forget_modules };
	struct buf serials = {}, answer = {};

	end_refusals(loans, now_ns());
	end_loans(loans, now_ns(), &serials);
	request.data = serials.data;
	request.size = serials.size;
	if (serials.size && inspector->pid)
		inspector_ask(inspector, &request, &answer);
	buf_free(&serials);
	buf_free(&answer);
}

void loans_free(struct loans *loans)
{
	struct buf serials = {};

	end_loans(loans, FOREVER, &serials);
	buf_free(&serials);
	free(loans->files.items);
	free(loans->refusals.items);
}
