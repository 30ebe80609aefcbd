// SPDX-License-Identifier: BSD-2-Clause
#include "output/http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>

#define MAX_CONNECTIONS 128
/* Beyond this many, each new connection ends the oldest, so that no client can fill the table. */
#define KEPT_CONNECTIONS 96
#define IDLE_SECONDS 10
/* Prometheus 3 refuses a scrape without it. */
#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct http_server {
	struct MHD_Daemon *daemon;
	void (*render)(struct buf *page, void *context);
	void *context;
	int sockets[KEPT_CONNECTIONS]; /* oldest first */
	size_t socket_count;
};

/* Returns the host, to be freed, or NULL if @listen is malformed. */
static char *split_address(const char *listen, const char **port)
{
	const char *colon = strrchr(listen, ':');
	int length = colon ? (int)(colon - listen) : 0;
	unsigned long number;

	*port = colon ? colon + 1 : listen;
	number = strtoul(*port, NULL, 10);
	if ((*port)[strspn(*port, "0123456789")] || number < 1 || number > UINT16_MAX)
		return NULL;
	if (!colon)
		return xstring("127.0.0.1");
	if (length > 2 && listen[0] == '[' && colon[-1] == ']')
		return xformat("%.*s", length - 2, listen + 1);
	if (!length)
		return xstring("0.0.0.0");
	if (strcspn(listen, ":[]") < (size_t)length)
		return NULL;
	return xformat("%.*s", length, listen);
}

bool http_address_is_valid(const char *listen)
{
	const char *port;
	__auto_free char *host = split_address(listen, &port);

	return host != NULL;
}

static int bind_to(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1, err;

	if (fd < 0)
		return -errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, MAX_CONNECTIONS))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

/* libmicrohttpd could bind by itself, but would not say why it failed. */
static int open_socket(const char *listen)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *port;
	__auto_free char *host = split_address(listen, &port);
	struct addrinfo *address;
	int err = host ? getaddrinfo(host, port, &hints, &address) : EAI_NONAME;
	int fd = -EINVAL;

	if (!err) {
		fd = bind_to(address);
		freeaddrinfo(address);
	}
	if (fd < 0)
		log_error("cannot listen on %s: %s (give --listen another address or port)", listen,
			  err ? gai_strerror(err) : strerror(-fd));
	return fd;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version __maybe_unused,
			      const char *body __maybe_unused, size_t *body_size __maybe_unused,
			      void **request __maybe_unused)
{
	struct http_server *server = context;
	struct MHD_Response *response;
	unsigned int status = MHD_HTTP_OK;
	enum MHD_Result result;
	struct buf page = {};

	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		status = MHD_HTTP_METHOD_NOT_ALLOWED;
	else if (strcmp(url, "/metrics") != 0)
		status = MHD_HTTP_NOT_FOUND;
	if (status == MHD_HTTP_OK)
		server->render(&page, server->context);
	else
		buf_puts(&page, "accelsnoop answers GET /metrics\n");

	response = MHD_create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_COPY);
	buf_free(&page);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, CONTENT_TYPE);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static void forget_socket(struct http_server *server, int fd)
{
	size_t kept = 0;

	for (size_t i = 0; i < server->socket_count; i++)
		if (server->sockets[i] != fd)
			server->sockets[kept++] = server->sockets[i];
	server->socket_count = kept;
}

static void track(void *context, struct MHD_Connection *connection, void **state __maybe_unused,
		  enum MHD_ConnectionNotificationCode change)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct http_server *server = context;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget_socket(server, fd);
		return;
	}
	if (server->socket_count == KEPT_CONNECTIONS) {
		shutdown(server->sockets[0], SHUT_RDWR);
		forget_socket(server, server->sockets[0]);
	}
	server->sockets[server->socket_count++] = fd;
}

struct http_server *http_start(const char *listen, void (*render)(struct buf *page, void *context),
			       void *context)
{
	struct http_server *server;
	sigset_t all, before;
	int fd = open_socket(listen);

	if (fd < 0)
		return NULL;
	server = xzalloc(sizeof(*server));
	server->render = render;
	server->context = context;

	/* The thread inherits the mask, and so never takes a signal meant for the collector. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	server->daemon =
		MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				 server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
				 MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
				 MHD_OPTION_NOTIFY_CONNECTION, track, server, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (server->daemon)
		return server;
	log_error("cannot start the metrics server on %s (check the limits on threads and files)",
		  listen);
	free(server);
	return NULL;
}

void http_stop(struct http_server *server)
{
	MHD_stop_daemon(server->daemon);
	free(server);
}
