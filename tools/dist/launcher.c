// SPDX-License-Identifier: BSD-2-Clause
/*
 * bin/accelsnoop of `make dist`, linked statically. An executable can name its loader by a fixed
 * path only, so this finds the bundled one and has it run the program.
 */
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bundle.h"

#define EXIT_OWN_FAILURE 125

static char *join(const char *first, const char *second)
{
	char *text;

	if (asprintf(&text, "%s%s", first, second) < 0)
		err(EXIT_OWN_FAILURE, "cannot start");
	return text;
}

static char *find_bundled(const char *name)
{
	char *self = realpath("/proc/self/exe", NULL), *wanted, *path;

	if (!self)
		err(EXIT_OWN_FAILURE, "cannot find its libraries without /proc (mount it)");
	wanted = join(dirname(self), name);
	path = realpath(wanted, NULL);
	if (!path)
		err(EXIT_OWN_FAILURE, "cannot use %s (keep the archive's bin and lib together)",
		    wanted);
	free(wanted);
	free(self);
	return path;
}

int main(int argc, char **argv)
{
	char *arguments[argc + 2];

	arguments[0] = argv[0];
	/* A link to a name of this build's own, so that no later build is run as our inspector. */
	arguments[1] = find_bundled("/../lib/accelsnoop/program");
	memcpy(arguments + 2, argv + 1, argc * sizeof(*argv));
	for (char **entry = environ; *entry; entry++)
		if (!strncmp(*entry, LOADER_PREFIX, strlen(LOADER_PREFIX)))
			*entry = join(HIDING_PREFIX, *entry);
	/* The loader has the name that ps and pgrep are to show. */
	execv(find_bundled("/../lib/accelsnoop/accelsnoop"), arguments);
	err(EXIT_OWN_FAILURE, "cannot run the bundled loader");
}
