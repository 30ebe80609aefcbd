// SPDX-License-Identifier: BSD-2-Clause
/* Linked into the program of `make dist`, so that the rest of it need not know of the launcher. */
#include <spawn.h>

#include "base/base.h"
#include "bundle.h"

typeof(posix_spawn) __real_posix_spawn, __wrap_posix_spawn;

static __attribute__((constructor)) void unhide_variables(void)
{
	for (char **entry = environ; *entry; entry++)
		if (starts_with(*entry, HIDING_PREFIX LOADER_PREFIX))
			*entry += strlen(HIDING_PREFIX);
}

/* Here /proc/self/exe is the loader, which has to be told what to run. */
int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const *arguments,
		       char *const *environment)
{
	VEC(char *) words = {};
	int err;

	*vec_add(&words) = *arguments;
	if (!strcmp(path, "/proc/self/exe"))
		*vec_add(&words) = program_invocation_name;
	while (*arguments++)
		*vec_add(&words) = *arguments;
	err = __real_posix_spawn(pid, path, actions, attributes, words.items, environment);
	free(words.items);
	return err;
}
