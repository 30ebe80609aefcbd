// SPDX-License-Identifier: BSD-2-Clause
#include "inspect/wire.h"

#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(INSPECT_FILES_MAX * sizeof(int))];
};

int wire_send(int socket, struct message message, const void *data,
	      const int files[INSPECT_FILES_MAX])
{
	struct iovec parts[] = { { &message, sizeof(message) }, { (void *)data, message.size } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union control control = {};
	size_t count = 0;
	ssize_t sent;

	while (files && count < INSPECT_FILES_MAX && files[count] >= 0)
		count++;
	if (count) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		memcpy(CMSG_DATA(&control.header), files, count * sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	sent = TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL));
	if (sent < (ssize_t)sizeof(message))
		return sent < 0 ? -errno : -EPIPE;
	for (size_t done = sent - sizeof(message); done < message.size; done += sent) {
		sent = TEMP_FAILURE_RETRY(
			send(socket, (const char *)data + done, message.size - done, MSG_NOSIGNAL));
		if (sent < 0)
			return -errno;
	}
	return 0;
}

int wire_receive(int socket, struct message *message, struct buf *data,
		 int files[INSPECT_FILES_MAX])
{
	struct iovec parts[] = { { message, sizeof(*message) }, {} };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union control control = {};
	ssize_t size;

	/* The two sides take turns, so whatever has come belongs to this message. */
	data->size = 0;
	parts[1].iov_base = buf_room(data, 4 * KIB);
	parts[1].iov_len = data->max - 1;
	if (files) {
		memset(files, -1, INSPECT_FILES_MAX * sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, 0));
	if (size < (ssize_t)sizeof(*message))
		return size < 0 ? -errno : -EPIPE;
	if (files && packet.msg_controllen)
		memcpy(files, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	if (message->size > ANSWER_SIZE_MAX || message->size < size - sizeof(*message))
		return -EMSGSIZE;
	for (data->size = size - sizeof(*message); data->size < message->size; data->size += size) {
		size_t rest = message->size - data->size;

		size = TEMP_FAILURE_RETRY(recv(socket, buf_room(data, rest), rest, MSG_WAITALL));
		if (size <= 0)
			return size < 0 ? -errno : -EPIPE;
	}
	return 0;
}
