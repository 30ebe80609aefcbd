/* SPDX-License-Identifier: BSD-2-Clause */
/* Failures and warnings by type and call site, for the types that have no account of their own. */
#pragma once

#include "base/table.h"
#include "event/event.h"

void failures_add(struct table *failures, const struct event *event);
void failures_describe(struct table *failures, struct value *list);
void failures_free(struct table *failures);
