// SPDX-License-Identifier: BSD-2-Clause
/*
 * sudo waits for us, and its process still holds the environment that it was started with. Its
 * limits, umask and groups have been changed, by itself or by the kernel, so those are its
 * parent's.
 */
#include "base/invoker.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/accounts.h"
#include "base/text.h"

/* Where the soft limit starts in a line of /proc/PID/limits. */
#define LIMITS_COLUMN 26

static struct invoker invoker;
static bool is_under_sudo;

/* Here a process is its folder in /proc, which stays its own should the number be reused. */
static char *status_field(int process, const char *name)
{
	__auto_free char *status = read_text_file(process, "status");
	__auto_free char *label = xformat("\n%s:\t", name);
	const char *value = status ? strstr(status, label) : NULL;

	value = value ? value + strlen(label) : "";
	return xformat("%.*s", (int)strcspn(value, "\n"), value);
}

static void go_to_parent(int *process)
{
	__auto_free char *parent = status_field(*process, "PPid");
	__auto_free char *path = xformat("/proc/%s/", *parent ? parent : "0");

	close(*process);
	*process = open(path, O_PATH | O_CLOEXEC);
}

static bool runs_as(int process, uid_t uid)
{
	__auto_free char *ids = status_field(process, "Uid");
	__auto_free char *wanted = xformat("%u\t%u\t%u\t%u", uid, uid, uid, uid);

	return !strcmp(ids, wanted);
}

/* By what the kernel noted at the exec, which no process can change without privileges. */
static bool is_invokers_sudo(int process)
{
	struct buf vector = {};
	struct stat program;
	bool is_invokers = false;

	if (fstatat(process, "exe", &program, 0) || program.st_uid || !(program.st_mode & S_ISUID))
		return false;
	buf_read_file(&vector, process, "auxv");
	for (size_t i = 0; i < vector.size / sizeof(Elf64_auxv_t); i++) {
		const Elf64_auxv_t *entry = (const Elf64_auxv_t *)vector.data + i;

		is_invokers |= entry->a_type == AT_UID && entry->a_un.a_val == invoker.rights.uid;
	}
	buf_free(&vector);
	return is_invokers;
}

/*
 * Reads sudo's command line up to our arguments. Returns false if it does not end with them: then
 * a shell or a script lies between, whose environment is the one that was meant.
 */
static bool read_words_before_ours(int sudo, struct buf *words)
{
	struct buf own = {};
	bool is_ours = !buf_read_file(words, sudo, "cmdline") &&
		       !buf_read_file(&own, AT_FDCWD, "/proc/self/cmdline");
	size_t name_size = strlen(program_invocation_name);
	const char *name =
		memmem(buf_string(&own), own.size, program_invocation_name, name_size + 1);
	/* Our name is left out, as sudo looks it up. */
	const char *ours = name ? name + name_size : own.data;
	size_t size = own.data + own.size - ours;

	is_ours = is_ours && size < words->size &&
		  !memcmp(words->data + words->size - size, ours, size);
	if (is_ours)
		words->size -= size;
	buf_free(&own);
	return is_ours;
}

static bool is_in_own_environment(const char *entry)
{
	for (char **own = environ; *own; own++)
		if (!strcmp(*own, entry))
			return true;
	return false;
}

/* The entry that sets the same variable as @entry, or else the list's end. */
static char **find_entry(char **environment, const char *entry)
{
	while (*environment && strncmp(*environment, entry, strcspn(entry, "=") + 1) != 0)
		environment++;
	return environment;
}

static void read_environment(int sudo)
{
	struct buf words = {}, text = {};
	VEC(char *) entries = {};

	if (read_words_before_ours(sudo, &words) && !buf_read_file(&text, sudo, "environ")) {
		for (size_t at = 0; at < text.size; at += strlen(buf_string(&text) + at) + 1)
			*vec_add(&entries) = xstring(buf_string(&text) + at);
		*vec_add(&entries) = NULL;
	}
	/* As in `sudo NAME=VALUE accelsnoop`. */
	for (size_t at = 0; entries.count && at < words.size; at += strlen(words.data + at) + 1) {
		char **entry;

		if (!is_in_own_environment(words.data + at))
			continue;
		entry = find_entry(entries.items, words.data + at);
		free(*entry);
		*entry = xstring(words.data + at);
		if (entries.items[entries.count - 1])
			*vec_add(&entries) = NULL;
	}
	invoker.environment = entries.items;
	buf_free(&words);
	buf_free(&text);
}

static rlim_t parse_limit(const char *word)
{
	uint64_t limit;

	return parse_number(word, 10, &limit) ? limit : RLIM_INFINITY;
}

static bool read_limits(int process)
{
	__auto_free char *table = read_text_file(process, "limits");
	char *rest = table;

	strsep(&rest, "\n");
	for (int i = 0; i < RLIM_NLIMITS; i++) {
		const char *line = strsep(&rest, "\n");
		char soft[24], hard[24];

		if (!line || strlen(line) < LIMITS_COLUMN ||
		    sscanf(line + LIMITS_COLUMN, "%23s %23s", soft, hard) != 2)
			return false;
		invoker.limits[i] = (struct rlimit){ parse_limit(soft), parse_limit(hard) };
	}
	return true;
}

static void read_shell(int shell)
{
	__auto_free char *groups = status_field(shell, "Groups");
	__auto_free char *mask = status_field(shell, "Umask");

	invoker.has_limits = *mask && read_limits(shell);
	if (!invoker.has_limits)
		return;
	invoker.umask = strtoul(mask, NULL, 8);
	rights_add_groups(&invoker.rights, groups);
}

static void read_ancestors(void)
{
	__auto_close int process = open("/proc/self/", O_PATH | O_CLOEXEC);

	/* Past such as timeout or strace. */
	while (runs_as(process, 0) && !is_invokers_sudo(process))
		go_to_parent(&process);
	if (!is_invokers_sudo(process))
		return;
	read_environment(process);
	/* On a terminal there are two. */
	while (is_invokers_sudo(process))
		go_to_parent(&process);
	if (invoker.environment && runs_as(process, invoker.rights.uid))
		read_shell(process);
}

static bool parse_id(const char *variable, uint32_t *id)
{
	uint64_t number;

	if (!parse_number(getenv(variable) ?: "", 10, &number) || number >= UINT32_MAX)
		return false;
	*id = number;
	return true;
}

static void find_once(void)
{
	is_under_sudo = !getuid() && parse_id("SUDO_UID", &invoker.rights.uid) &&
			parse_id("SUDO_GID", &invoker.rights.gid);
	if (!is_under_sudo)
		return;
	read_ancestors();
	if (!invoker.has_limits)
		user_add_groups(&invoker.rights);
}

const struct invoker *invoker_find(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_once);
	return is_under_sudo ? &invoker : NULL;
}

const char *invoker_variable(const char *name)
{
	__auto_free char *prefix = xformat("%s=", name);
	bool is_restored = invoker_find() && invoker.environment;
	const char *entry = *find_entry(is_restored ? invoker.environment : environ, prefix);

	return entry ? entry + strlen(prefix) : "";
}
