/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves one page, /metrics, from a thread of its own. */
#pragma once

#include "base/text.h"

struct http_server;

/* Whether @listen reads as [ADDR:]PORT, with an IPv6 address in brackets. :PORT is any address. */
bool http_address_is_valid(const char *listen);
/* @render runs on the server's thread. Logs the cause and returns NULL on failure. */
struct http_server *http_start(const char *listen, void (*render)(struct buf *page, void *context),
			       void *context);
void http_stop(struct http_server *server);
