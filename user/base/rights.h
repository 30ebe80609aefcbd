/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets one thread use files with a user's rights instead of root's. */
#pragma once

#include "base/base.h"

struct rights {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
};

struct acting {
	const struct rights *former;
	bool is_granted;
};

struct acting rights_take(const struct rights *rights);
void rights_return(const struct acting *acting);

/* Acts with @rights until the end of the enclosing block. NULL changes nothing. */
#define ACT_AS(name, rights) const struct acting name __cleanup(rights_return) = rights_take(rights)

/* @numbers are separated by spaces. */
void rights_add_groups(struct rights *rights, const char *numbers);
/* Those of the user who ran sudo, unless that is root. Or else NULL. */
const struct rights *rights_of_invoker(void);
