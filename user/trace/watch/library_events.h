/* SPDX-License-Identifier: BSD-2-Clause */
/* The `attach` and `detach` events of a library, one for each runtime in it. */
#pragma once

#include "trace/watch/library.h"

void library_tell_attach(const struct watcher_listener *listener, const struct library *library);
void library_tell_detach(const struct watcher_listener *listener, const struct library *library,
			 const char *cause);
