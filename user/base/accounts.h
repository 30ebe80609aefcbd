/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Users and groups, wherever the node keeps them. Its own getent is asked, and not our libc: a
 * bundled libc cannot load the node's modules for sssd or LDAP, and their servers may not answer.
 */
#pragma once

#include "base/rights.h"

/* Allocated. The number where there is no name. Only a user's first look-up takes time. */
char *user_name(uid_t uid);
/* Allocated, or NULL for an unknown user. */
char *user_home(uid_t uid);
/* Adds the groups that the user would get at a login. */
void user_add_groups(struct rights *user);
/* Takes a name or a number. */
bool group_find(const char *name, gid_t *gid);
