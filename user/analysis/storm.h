/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the count-only events of an error storm the call site of the errors that they stand for. */
#pragma once

#include "base/text.h"
#include "event/event.h"
#include "base/table.h"

/*
 * @site describes where @error happened, in any form, or is empty for a count-only event. An empty
 * one is filled in if all earlier like errors of @process came from one site. @seen is a cache.
 */
void storm_attribute(struct table *seen, uint64_t process, const struct event *error,
		     struct buf *site);
