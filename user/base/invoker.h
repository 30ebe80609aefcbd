/* SPDX-License-Identifier: BSD-2-Clause */
/* The user who ran sudo, and what sudo took from them on the way to us. */
#pragma once

#include <sys/resource.h>

#include "base/rights.h"

struct invoker {
	struct rights rights;
	/* The user's own text, which must steer nothing that root does. NULL if it is lost. */
	char **environment;
	bool has_limits; /* and a umask */
	struct rlimit limits[RLIM_NLIMITS];
	mode_t umask;
};

/* NULL without sudo. */
const struct invoker *invoker_find(void);
/* A variable as the command will have it, or "". Follow it with the invoker's rights alone. */
const char *invoker_variable(const char *name);
