// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/command.h"

#include <grp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/accounts.h"
#include "base/invoker.h"
#include "base/sandbox.h"

/* How long after us the witness may get a signal that was sent to both. */
#define WITNESS_WAIT (50 * NS_PER_MS)
#define WITNESS_TIMEOUT_MS 5000
/* What sudo adds to the umask by default. */
#define SUDO_UMASK 022

struct child {
	pid_t pid;
	int socket;
};

static struct child command = { .socket = -1 }, witness = { .socket = -1 };
static const char *command_name;
static int command_status = -1;

static void restore_limits(const struct invoker *invoker)
{
	mode_t sudos = umask(invoker->umask);

	/* Any other bit was set in a subshell or by the site, and is not ours to clear. */
	if (sudos & ~(invoker->umask | SUDO_UMASK))
		umask(sudos);
	for (int i = 0; i < RLIM_NLIMITS; i++) {
		const struct rlimit *wanted = &invoker->limits[i];
		struct rlimit limit;

		if (!setrlimit(i, wanted) || getrlimit(i, &limit))
			continue;
		/* In a container, root may not raise a hard limit that sudo has lowered. */
		limit.rlim_cur = MIN(wanted->rlim_cur, limit.rlim_max);
		if (setrlimit(i, &limit) || limit.rlim_cur != wanted->rlim_cur)
			log_warning(
				"%s gets a lower %s limit than yours (root needs CAP_SYS_RESOURCE to undo sudo's)",
				command_name, i == RLIMIT_CORE ? "core file" : "resource");
	}
}

static void name_user_in_environment(uid_t uid)
{
	__auto_free char *home = user_home(uid);
	__auto_free char *name = user_name(uid);

	if (!home)
		return;
	setenv("HOME", home, true);
	setenv("USER", name, true);
	setenv("LOGNAME", name, true);
}

static int become_invoker(void)
{
	const struct invoker *invoker = invoker_find();
	const struct rights *rights = rights_of_invoker();

	if (invoker && invoker->has_limits)
		restore_limits(invoker);
	if (rights && (setgroups(rights->groups.count, rights->groups.items) ||
		       setgid(rights->gid) || setuid(rights->uid)))
		return -1;
	if (invoker && invoker->environment)
		environ = invoker->environment;
	else if (rights)
		name_user_in_environment(rights->uid);
	return 0;
}

static void warn_of_what_sudo_took(void)
{
	const struct invoker *invoker = invoker_find();

	if (invoker && !invoker->environment)
		log_warning(
			"%s gets sudo's PATH, environment and limits, NOT YOURS (to keep yours, put sudo right before accelsnoop)",
			command_name);
	else if (invoker && !invoker->has_limits)
		log_warning(
			"%s gets sudo's limits and umask, NOT YOURS (to keep yours, run sudo from a shell, and without exec)",
			command_name);
}

/* Returns true in the child. */
static bool fork_child(struct child *child)
{
	int ends[2];

	child->pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (child->pid < 0)
		return false;
	child->socket = ends[!child->pid];
	close(ends[!!child->pid]);
	return !child->pid;
}

static void run_command(char *const *words, const sigset_t *mask)
{
	int failure[2] = { EXIT_OWN_FAILURE };
	char go;
	ssize_t size = read(command.socket, &go, 1);

	/* If the collector gives up instead, it says why. */
	if (size < 0)
		log_error("cannot start %s: %m", command_name);
	if (size != 1)
		_exit(EXIT_OWN_FAILURE);
	if (!become_invoker()) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(words[0], words);
		failure[0] = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
	}
	failure[1] = errno;
	write_all(command.socket, failure, sizeof(failure));
	_exit(failure[0]);
}

/*
 * A signal to our process group reaches the command by itself, and one to us alone has to be passed
 * on. The two look alike, so this member of the group is asked whether it has got the signal too.
 */
static void run_witness(void)
{
	const struct timespec wait = { .tv_nsec = WITNESS_WAIT };
	const int socket = STDERR_FILENO + 1;
	sigset_t asked;
	int number;

	dup2(witness.socket, socket);
	closefrom(socket + 1);
	if (sandbox_enter("signal-witness"))
		_exit(EXIT_FAILURE);
	while (read(socket, &number, sizeof(number)) == sizeof(number)) {
		sigemptyset(&asked);
		sigaddset(&asked, number);
		write_all(socket, &(bool){ sigtimedwait(&asked, NULL, &wait) > 0 }, sizeof(bool));
	}
	_exit(EXIT_SUCCESS);
}

pid_t command_prepare(char *const *words, const sigset_t *passed_on)
{
	sigset_t original;

	command_name = words[0];
	warn_of_what_sudo_took();
	sigprocmask(SIG_BLOCK, passed_on, &original);
	if (fork_child(&command))
		run_command(words, &original);
	if (command.pid > 0 && fork_child(&witness))
		run_witness();
	if (command.pid > 0 && witness.pid > 0)
		return command.pid;
	log_error("cannot start %s: %m", command_name);
	return -1;
}

int command_release(void)
{
	int failure[2], err = write_all(command.socket, "", 1);

	/* If it has been killed meanwhile, its status tells that. */
	if (err && err != -EPIPE) {
		log_error("cannot start %s: %s", command_name, strerror(-err));
		return EXIT_OWN_FAILURE;
	}
	if (err || read(command.socket, failure, sizeof(failure)) != sizeof(failure))
		return 0;
	if (failure[0] == EXIT_NOT_FOUND)
		log_error("cannot run %s: command not found (check PATH, or give its path)",
			  command_name);
	else
		log_error("cannot run %s: %s (check that user %u may execute it)", command_name,
			  strerror(failure[1]),
			  rights_of_invoker() ? rights_of_invoker()->uid : getuid());
	return failure[0];
}

static bool reap(int flags)
{
	int status;

	if (command_status < 0 && command.pid > 0 && waitpid(command.pid, &status, flags) > 0)
		command_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return command_status >= 0;
}

bool command_has_ended(void)
{
	return reap(WNOHANG);
}

static bool went_to_group(int number)
{
	bool seen = false;
	sigset_t same;

	if (write_all(witness.socket, &number, sizeof(number)) ||
	    poll(&(struct pollfd){ witness.socket, POLLIN, 0 }, 1, WITNESS_TIMEOUT_MS) <= 0 ||
	    read(witness.socket, &seen, sizeof(seen)) != sizeof(seen) || !seen)
		return false;
	/* timeout sends one to us and then one to the group. */
	sigemptyset(&same);
	sigaddset(&same, number);
	sigtimedwait(&same, NULL, &(struct timespec){});
	return true;
}

bool command_signal(int number)
{
	bool was_running = !command_has_ended();

	if (was_running && (!went_to_group(number) || getpgid(command.pid) != getpgrp()))
		kill(command.pid, number);
	return was_running;
}

int command_finish(void)
{
	close_descriptor(&witness.socket);
	close_descriptor(&command.socket);
	if (witness.pid > 0 && !kill(witness.pid, SIGKILL))
		waitpid(witness.pid, NULL, 0);
	reap(0);
	return command_status;
}
