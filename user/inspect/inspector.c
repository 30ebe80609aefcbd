// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/inspector.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/background.h"
#include "inspect/wire.h"

/* An inspector is given up after this long without a sign of life. */
#define INSPECTOR_TIMEOUT_S 20
/* In one request. Far more than the deepest stack needs. */
#define FILE_REQUESTS_MAX 16384

/* A fresh image, so that the child holds nothing of the collector's memory or environment. */
static int spawn(struct inspector *inspector, int socket, int blame)
{
	__auto_close int high_socket = fcntl(socket, F_DUPFD_CLOEXEC, INSPECTOR_BLAME + 1);
	__auto_close int high_blame = fcntl(blame, F_DUPFD_CLOEXEC, INSPECTOR_BLAME + 1);
	__auto_free char *uid =
		xformat("%u", inspector->has_reader ? inspector->reader.uid : NOBODY);
	__auto_free char *gid =
		xformat("%u", inspector->has_reader ? inspector->reader.gid : NOBODY);
	char *arguments[] = { "accelsnoop", "inspector", uid, gid, NULL },
	     *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid = 0;
	int err;

	if (high_socket < 0 || high_blame < 0)
		return -errno;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, high_socket, INSPECTOR_SOCKET);
	posix_spawn_file_actions_adddup2(&actions, high_blame, INSPECTOR_BLAME);
	posix_spawn_file_actions_addclosefrom_np(&actions, INSPECTOR_BLAME + 1);
	err = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
	inspector->pid = pid;
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

int inspector_start(struct inspector *inspector)
{
	__auto_close int blame = memfd_create("blame", MFD_CLOEXEC);
	struct timeval patience = { .tv_sec = INSPECTOR_TIMEOUT_S };
	void *shared;
	int ends[2], err;

	if (blame < 0 || ftruncate(blame, sizeof(uint64_t)) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	shared = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, blame, 0);
	err = shared == MAP_FAILED ? -errno : spawn(inspector, ends[1], blame);
	close(ends[1]);
	if (err) {
		if (shared != MAP_FAILED)
			munmap(shared, sizeof(uint64_t));
		close(ends[0]);
		inspector->pid = 0;
		return err;
	}
	inspector->socket = ends[0];
	inspector->blame = shared;
	return 0;
}

static void reap(void *pid)
{
	TEMP_FAILURE_RETRY(waitpid((pid_t)(intptr_t)pid, NULL, 0));
}

void inspector_stop(struct inspector *inspector)
{
	if (!inspector->pid)
		return;
	kill(inspector->pid, SIGKILL);
	/* Even a killed process may wait for a file system. */
	background_run(reap, (void *)(intptr_t)inspector->pid);
	close(inspector->socket);
	munmap((void *)inspector->blame, sizeof(uint64_t));
	inspector->pid = 0;
}

uint64_t inspector_cpu_ns(const struct inspector *inspector)
{
	pid_t pid = inspector->pid;
	clockid_t clock;

	return pid && !clock_getcpuclockid(pid, &clock) ? clock_ns(clock) : 0;
}

void inspector_read_as(struct inspector *inspector, const struct rights *user)
{
	if (inspector->has_reader && inspector->reader.uid == user->uid &&
	    inspector->reader.gid == user->gid)
		return;
	inspector_stop(inspector);
	inspector->has_reader = true;
	inspector->reader = (struct rights){ .uid = user->uid, .gid = user->gid };
}

static int serve_file(struct inspector *inspector, const struct inspect_request *request,
		      struct buf *data)
{
	int files[INSPECT_FILES_MAX] = { -ENOENT, -1 }, err;
	struct file_request wanted;

	if (data->size != sizeof(wanted))
		return -EPROTO;
	memcpy(&wanted, data->data, sizeof(wanted));
	wanted.name[sizeof(wanted.name) - 1] = '\0';
	if (request->open)
		files[0] = request->open(&wanted, request->context);
	if (is_shortage(files[0]))
		return -EMFILE;
	err = wire_send(inspector->socket,
			(struct message){ MESSAGE_FILE,
					  files[0] < 0 ? files[0] : (int64_t)wanted.place, 0 },
			NULL, files);
	close_descriptor(&files[0]);
	return err;
}

static int send_request(struct inspector *inspector, const struct inspect_request *request)
{
	struct message message = { MESSAGE_REQUEST,
				   (intptr_t)request->function - (intptr_t)wire_send,
				   request->size };
	int files[INSPECT_FILES_MAX];

	for (int i = 0; i < INSPECT_FILES_MAX; i++)
		files[i] = i < request->file_count ? request->files[i] : -1;
	*inspector->blame = 0;
	return wire_send(inspector->socket, message, request->data, files);
}

static int ask_once(struct inspector *inspector, const struct inspect_request *request,
		    struct buf *answer)
{
	int err = inspector->pid ? 0 : inspector_start(inspector);
	struct message message;

	if (err)
		return err;
	err = send_request(inspector, request);
	for (int requests = 0; !err && requests < FILE_REQUESTS_MAX; requests++) {
		err = wire_receive(inspector->socket, &message, answer, NULL);
		if (!err && message.kind == MESSAGE_ANSWER)
			return message.value > 0 || inspector_failed((int)message.value) ?
				       -EPROTO :
				       (int)message.value;
		if (!err)
			err = serve_file(inspector, request, answer);
	}
	answer->size = 0;
	inspector->blamed = *inspector->blame;
	inspector_stop(inspector);
	if (err != -EAGAIN && is_shortage(err))
		return err;
	return err == -EAGAIN ? -ETIME : -ECHILD;
}

int inspector_ask(struct inspector *inspector, const struct inspect_request *request,
		  struct buf *answer)
{
	int err = ask_once(inspector, request, answer);

	/* If it never got to the request, the request is not at fault. */
	if (is_shortage(err) || (inspector_failed(err) && !inspector->blamed))
		err = ask_once(inspector, request, answer);
	return err;
}
