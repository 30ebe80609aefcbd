/* SPDX-License-Identifier: BSD-2-Clause */
/* Who has told a process, or its launcher, to end. */
#pragma once

#include "ending_records.h"
#include "event/event.h"

/* Adds `sender`, `oom` and `launcher_signal`. @began_at is when it began to end by itself, or 0. */
void sender_describe(struct value *fields, const struct exit_record *record, uint64_t began_at);
