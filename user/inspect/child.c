// SPDX-License-Identifier: BSD-2-Clause
/* The inspector: gives up all that it can, then serves requests until the collector is gone. */
#include <sys/mman.h>

#include "base/sandbox.h"
#include "inspect/inspector.h"
#include "inspect/module.h"
#include "inspect/wire.h"

static volatile uint64_t *blame;

void inspect_blame(uint64_t module)
{
	if (blame)
		*blame = module;
}

int inspect_insist(int err)
{
	if (blame && err && err != -ENOEXEC && err != -ENOTSUP)
		_exit(EXIT_FAILURE);
	return err;
}

static _Noreturn void end_without_blame(void)
{
	inspect_blame(0);
	_exit(EXIT_FAILURE);
}

static int ask_collector(struct file_request *request)
{
	struct message message = { MESSAGE_FILE_REQUEST, 0, sizeof(*request) };
	int files[INSPECT_FILES_MAX];
	struct buf nothing = {};

	if (wire_send(INSPECTOR_SOCKET, message, request, NULL) ||
	    wire_receive(INSPECTOR_SOCKET, &message, &nothing, files))
		end_without_blame();
	buf_free(&nothing);
	if (message.value < 0)
		return (int)message.value;
	request->place = message.value;
	return files[0];
}

int (*inspect_open)(struct file_request *request) = ask_collector;

static bool answer_one(struct buf *data, int broken)
{
	struct buf answer = {};
	struct inspect_input input = { .answer = &answer };
	struct message message;
	inspect_fn *function;
	int err;

	if (wire_receive(INSPECTOR_SOCKET, &message, data, input.files))
		return false;
	/* The collector is trusted, and runs the same binary. */
	function = (inspect_fn *)((intptr_t)wire_send + message.value);
	input.data = data->data;
	input.size = data->size;
	inspect_blame(BLAME_REQUEST);
	err = broken ?: function(&input);
	for (int i = 0; i < INSPECT_FILES_MAX; i++)
		close_descriptor(&input.files[i]);
	if (answer.size > ANSWER_SIZE_MAX)
		err = -EFBIG;
	message = (struct message){ MESSAGE_ANSWER, err, err ? 0 : answer.size };
	if (wire_send(INSPECTOR_SOCKET, message, answer.data, NULL))
		end_without_blame();
	buf_free(&answer);
	modules_trim();
	return true;
}

/* The arguments end with the ids of the user as whom it reads. */
int inspector_main(int argc, char **argv)
{
	void *shared = mmap(NULL, sizeof(*blame), PROT_WRITE, MAP_SHARED, INSPECTOR_BLAME, 0);
	struct buf data = {};
	uint64_t uid, gid;
	int broken;

	if (shared == MAP_FAILED && errno == ENOMEM)
		return EXIT_FAILURE;
	if (shared == MAP_FAILED || argc < 3 || !parse_number(argv[argc - 2], 10, &uid) ||
	    !parse_number(argv[argc - 1], 10, &gid)) {
		log_error("the inspector is for accelsnoop's own use (see accelsnoop --help)");
		return EXIT_USAGE;
	}
	blame = shared;
	close(INSPECTOR_BLAME);
	/* Without a sandbox it parses nothing, and answers each request with the cause. */
	broken = sandbox_enter_reading_as("inspector", &(struct rights){ .uid = uid, .gid = gid });
	while (answer_one(&data, broken) && !broken)
		;
	_exit(EXIT_SUCCESS);
}
