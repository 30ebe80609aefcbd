// SPDX-License-Identifier: BSD-2-Clause
#include "trace/watch/known.h"

#include "trace/watch/ld_search.h"
#include "trace/watch/remembered.h"

struct search {
	candidate_list *candidates;
	struct planning *planning;
	struct watch_job *job;
};

static void step(struct watch_job *job, const char *path)
{
	LOCK_PROCESSES();

	schedule_step(job, NULL, path);
}

static int consider(candidate_list *candidates, struct planning *planning, int fd)
{
	__auto_free char *path = procfs_path_of(fd);
	plan_list plans;
	int err = path ? planning_for_file(planning, fd, path, NULL, &plans) : -errno;

	if (!err)
		*vec_add(candidates) =
			(struct candidate){ fcntl(fd, F_DUPFD_CLOEXEC, 0), xstring(path), plans };
	return err;
}

/* Nothing is lost yet: a process that maps the file has it looked at again. */
static void put_off(const char *path, int err)
{
	log_warning("cannot probe %s before it is used: %s", path, planning_strerror(err));
}

static void consider_found(int fd, const char *path, void *context)
{
	struct search *search = context;
	int err;

	step(search->job, path);
	err = fd < 0 ? fd : consider(search->candidates, search->planning, fd);
	if (inspector_failed(err) || is_shortage(err))
		put_off(path, err);
}

void known_search(candidate_list *candidates, struct planning *planning, char *const *command,
		  struct watch_job *job)
{
	/* The command runs as that user, and NFS may keep a home folder from root. */
	ACT_AS(user, command ? rights_of_invoker() : NULL);

	step(job, "the loader's search path");
	ld_search(&planning->inspector, command, consider_found,
		  &(struct search){ candidates, planning, job });
}

int known_add_named(candidate_list *candidates, struct planning *planning, const char *path)
{
	__auto_close int fd = fs_open(NULL, path);
	int err = fd < 0 ? fd : consider(candidates, planning, fd);

	if (err == -ENODATA)
		log_warning("--lib %s holds no runtime that is being traced (see accelsnoop check)",
			    path);
	else if (err)
		log_error("cannot use --lib %s: %s", path, planning_strerror(err));
	return err == -ENODATA ? 0 : err;
}

static void attach(struct libraries *libraries, const struct library_source *source,
		   plan_list *plans)
{
	struct library *library;
	int err = library_attach(libraries, source, plans, &library);

	if (err)
		put_off(source->path, err);
	else
		library_put(libraries, library);
}

void known_attach(candidate_list *candidates, struct libraries *libraries)
{
	vec_for_each(candidate, candidates) {
		struct library_source source = { candidate->fd, NULL, candidate->path,
						 .is_known = true };

		if (libraries)
			attach(libraries, &source, &candidate->plans);
		else
			free(candidate->plans.items);
		close_descriptor(&candidate->fd);
		free(candidate->path);
	}
	free(candidates->items);
	*candidates = (candidate_list){};
}

void known_recall(struct planning *planning, struct libraries *libraries, struct watch_job *job)
{
	struct fs_context fs = fs_context_of_nobody;
	const char *path = remembered_parse(job->detail, &fs.rights);
	__auto_close int fd = -EINVAL;
	plan_list plans;

	if (path) {
		step(job, path);
		fd = fs_open(&fs, path);
	}
	if (fd < 0)
		log_verbose("passing over the remembered %s: %s", path ?: (char *)job->detail,
			    planning_strerror(fd));
	else if (!planning_for_file(planning, fd, path, &fs, &plans))
		attach(libraries, &(struct library_source){ fd, &fs, path, .is_known = true },
		       &plans);
	free(fs.rights.groups.items);
}
