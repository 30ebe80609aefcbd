// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/proxy.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/sandbox.h"

struct outcome {
	int result;
	struct stat status;
};

int proxy_run(const struct fs_context *fs, proxy_fn *function, const void *input,
	      struct stat *status)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;
	int result;

	if (outcome == MAP_FAILED)
		return -errno;
	/* The user can kill the child. */
	outcome->result = -EACCES;
	child = (pid_t)syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, NULL);
	if (!child) {
		if ((!fs || !sandbox_become(&fs->rights, &fs->rights, fs->users)) &&
		    !prctl(PR_SET_PDEATHSIG, SIGKILL))
			outcome->result = function(input, &outcome->status);
		syscall(SYS_exit_group, 0);
	}
	if (child < 0)
		outcome->result = -errno;
	else
		TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
	*status = outcome->status;
	result = outcome->result;
	munmap(outcome, sizeof(*outcome));
	return result;
}
