/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns one line of JSON back into an event. */
#pragma once

#include "event/json_parse.h"

/*
 * Returns the event, or NULL with the cause in @problem. Only `type` is required. A missing `host`
 * becomes "unknown" and a missing time 0.
 */
struct event *event_parse(const char *line, size_t size, const char **problem);
/*
 * The same for many lines, without a copy. The event lies in @arena and in @line, which
 * json_parse() must be able to take. It is not for event_free().
 */
struct event *event_parse_in_place(struct obstack *arena, char *line, size_t size,
				   const char **problem);
/* Appends the JSON in @text to @parent, as the other value_add_*() do. */
void value_add_json(struct value *parent, const char *key, const char *text);
