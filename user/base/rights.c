// SPDX-License-Identifier: BSD-2-Clause
#include "base/rights.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/invoker.h"

/* NULL while the thread has the collector's own. */
static __thread const struct rights *current;

static bool switch_to(const struct rights *rights)
{
	const struct rights own = { .uid = geteuid(), .gid = getegid() };
	bool has_groups;

	current = rights;
	rights = rights ?: &own;
	/* libc's setgroups() would change every thread. */
	has_groups = !syscall(SYS_setgroups, rights->groups.count, rights->groups.items);
	setfsgid(rights->gid);
	setfsuid(rights->uid);
	return has_groups && (uid_t)setfsuid(-1) == rights->uid &&
	       (gid_t)setfsgid(-1) == rights->gid;
}

struct acting rights_take(const struct rights *rights)
{
	struct acting acting = { .former = current };

	acting.is_granted = !rights || switch_to(rights);
	return acting;
}

void rights_return(const struct acting *acting)
{
	int err = errno;

	if (current != acting->former)
		switch_to(acting->former);
	errno = err;
}

void rights_add_groups(struct rights *rights, const char *numbers)
{
	for (char *end;; numbers = end) {
		gid_t gid = strtoul(numbers, &end, 10);

		if (end == numbers)
			return;
		*vec_add(&rights->groups) = gid;
	}
}

const struct rights *rights_of_invoker(void)
{
	const struct invoker *invoker = invoker_find();

	return invoker && invoker->rights.uid ? &invoker->rights : NULL;
}
