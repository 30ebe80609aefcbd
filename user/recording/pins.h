/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of the stored objects living processes use. For one thread at a time. */
#pragma once

#include "event/event.h"

/* An event pins the `object` that it names, until its process exits. */
void pins_follow(const struct event *event);
bool pins_hold(const char *object);
/* Lets go of the oldest pin of the process that pins the most bytes. False if there is none. */
bool pins_release_one(void);
void pins_clear(void);
