/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages between the collector and an inspector. */
#pragma once

#include <sys/uio.h>

#include "inspect/inspect_fn.h"

/* The descriptors that an inspector starts with. */
#define INSPECTOR_SOCKET 3
#define INSPECTOR_BLAME 4

enum message_kind {
	MESSAGE_REQUEST,
	MESSAGE_ANSWER,
	MESSAGE_FILE_REQUEST,
	MESSAGE_FILE
};

struct message {
	uint64_t kind;
	/* A request's function, as its distance from wire_send(); or a result. */
	int64_t value;
	uint64_t size;
};

/* Descriptors that are not used are -1. Both return 0 or a negative errno. */
int wire_send(int socket, struct message message, const void *data,
	      const int files[INSPECT_FILES_MAX]);
/* Replaces the contents of @data. With no @files, any that were sent are dropped. */
int wire_receive(int socket, struct message *message, struct buf *data,
		 int files[INSPECT_FILES_MAX]);
