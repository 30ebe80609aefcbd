// SPDX-License-Identifier: BSD-2-Clause
#include "base/accounts.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/text.h"

#define GETENT "/usr/bin/getent"
#define GETENT_PATIENCE_MS 5000

/* Of a line of passwd(5) or group(5). */
enum field {
	FIELD_NAME = 0,
	FIELD_ID = 2,
	FIELD_HOME = 5,
};

struct named_user {
	uid_t uid;
	char *name;
};

/* Allocated, or NULL. */
static char *field_of(const char *line, enum field field)
{
	for (unsigned int i = 0; line && i < field; i++) {
		line = strchr(line, ':');
		line = line ? line + 1 : NULL;
	}
	return line ? xformat("%.*s", (int)strcspn(line, ":\n"), line) : NULL;
}

static pid_t start_getent(const char *database, const char *key, int output)
{
	const char *arguments[] = { "getent", "--", database, key, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int err;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	err = posix_spawn(&pid, GETENT, &actions, NULL, (char **)arguments, (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	return err ? 0 : pid;
}

/* The line that it prints. Allocated, or NULL. */
static char *ask_getent(const char *database, const char *key)
{
	struct buf answer = {};
	ssize_t size = 1;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	pid = start_getent(database, key, ends[1]);
	close(ends[1]);
	while (size > 0 &&
	       poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, GETENT_PATIENCE_MS) > 0) {
		size = read(ends[0], buf_room(&answer, KIB), KIB);
		answer.size += MAX(size, 0);
	}
	close(ends[0]);
	if (pid && size) {
		log_warning("getent %s %s gives no answer (check the node's name service)",
			    database, key);
		kill(pid, SIGKILL);
	}
	if (pid)
		waitpid(pid, NULL, 0);
	if (!size && answer.size)
		return buf_string(&answer);
	buf_free(&answer);
	return NULL;
}

/* The @wanted field of the entry whose field @by is @key. Allocated, or NULL. */
static char *look_up(const char *database, enum field by, const char *key, enum field wanted)
{
	__auto_free char *path = xformat("/etc/%s", database);
	__auto_free char *local = read_text_file(AT_FDCWD, path);
	__auto_free char *answer = NULL;
	char *rest = local;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		__auto_free char *value = *line == '#' ? NULL : field_of(line, by);

		if (value && !strcmp(value, key))
			return field_of(line, wanted);
	}
	answer = ask_getent(database, key);
	return field_of(answer, wanted);
}

static char *look_up_user(uid_t uid, enum field wanted)
{
	__auto_free char *number = xformat("%u", uid);

	return look_up("passwd", FIELD_ID, number, wanted);
}

char *user_name(uid_t uid)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static VEC(struct named_user) cache;
	char *name = NULL;

	pthread_mutex_lock(&lock);
	vec_for_each(user, &cache)
		if (user->uid == uid)
			name = user->name;
	if (!name) {
		name = look_up_user(uid, FIELD_NAME) ?: xformat("%u", uid);
		*vec_add(&cache) = (struct named_user){ uid, name };
	}
	pthread_mutex_unlock(&lock);
	return xstring(name);
}

char *user_home(uid_t uid)
{
	return look_up_user(uid, FIELD_HOME);
}

void user_add_groups(struct rights *user)
{
	__auto_free char *name = user_name(user->uid);
	__auto_free char *answer = ask_getent("initgroups", name);

	*vec_add(&user->groups) = user->gid;
	/* The numbers follow the name. */
	if (answer && starts_with(answer, name))
		rights_add_groups(user, answer + strlen(name));
}

bool group_find(const char *name, gid_t *gid)
{
	__auto_free char *id = look_up("group", FIELD_NAME, name, FIELD_ID);
	uint64_t number;

	if (!parse_number(id ?: name, 10, &number) || number >= UINT32_MAX)
		return false;
	*gid = number;
	return true;
}
