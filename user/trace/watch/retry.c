// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/retry.h"

#include "event/loss.h"
#include "trace/kernel/links.h"
#include "trace/watch/planning.h"

/* The wait doubles with each failure. */
#define DELAY_MIN (250 * NS_PER_MS)
#define DOUBLINGS_MAX 4
/* An inspector may die by chance, but not this often on a sound file. */
#define CRASHES_MAX 3

struct round {
	void (*queue)(struct traced_process *process, void *context);
	void *context;
	uint64_t now;
	VEC(struct file *) tried;
};

bool retry_note_failure(pid_t pid, struct file *file, int err)
{
	LOCK_PROCESSES();
	unsigned int failures = ++file->failures;
	bool is_final =
		err == -ENOTSUP || err == -ETIME || (err == -ECHILD && failures >= CRASHES_MAX);

	if (err != -E2BIG)
		file->probes_wanted = 0;
	/* A file that is gone gets one more try, as a child may have kept it. */
	if (!is_final && (err != -ENOENT || failures == 1))
		file->retry_at = now_ns() + (DELAY_MIN << MIN(failures - 1, DOUBLINGS_MAX));
	/* For a 32-bit process, it is enough to name its program. */
	if (failures > 1 || file_is_memory(file) ||
	    (err == -ENOTSUP && strstr(basename(file->path), ".so")))
		return is_final;
	if (err == -ENOENT)
		loss_admit(
			"library", pid,
			"cannot tell whether %s in process %d held a runtime: it was gone before it could be read",
			file->path, pid);
	else
		loss_admit("library", pid, "not tracing %s in process %d%s: %s", file->path, pid,
			   is_final ? "" : " for now", planning_strerror(err));
	return is_final;
}

static bool is_due(const struct file *file, uint64_t now)
{
	return file->retry_at && file->retry_at <= now &&
	       (!file->probes_wanted || links_have_room(file->user, file->probes_wanted));
}

static void find_due(struct traced_process *process, void *context)
{
	struct round *round = context;
	bool is_owed = process->is_adoption_owed;

	vec_for_each(mapping, &process->mappings) {
		if (mapping->until != FOREVER || !is_due(mapping->file, round->now))
			continue;
		mapping->examined = false;
		is_owed = true;
		*vec_add(&round->tried) = mapping->file;
	}
	if (is_owed && process->ended_at == FOREVER)
		round->queue(process, round->context);
}

void retry_find_due(void (*queue)(struct traced_process *process, void *context), void *context,
		    uint64_t now)
{
	struct round round = { queue, context, .now = now };

	process_each(find_due, &round);
	vec_for_each(file, &round.tried)
		(*file)->retry_at = 0;
	free(round.tried.items);
}
