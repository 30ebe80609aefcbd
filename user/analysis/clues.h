/* SPDX-License-Identifier: BSD-2-Clause */
/* Signs, in a message or a stack, that a failure may only answer that of another process. */
#pragma once

#include "event/event.h"

bool tells_of_lost_peer(const char *text);
/* Weaker than that: the peer may never have been there. */
bool tells_of_no_route(const char *text);
bool tells_of_watchdog(const char *text);
/* Whether MPI gives this class for faults of the transport too, and not only for a bad call. */
bool is_vague_class(const char *class);
/* Whether the program was in a call of MPI or of its transports. */
bool is_in_communication(const struct event *event);
/* The MPI function that the program had called, or NULL. */
const char *mpi_call_in_stack(const struct event *event);
/* Why a language's library has ended the program, or NULL. */
const char *exit_reason_in_stack(const struct event *event);
/* The frame of the event's `caller`, or NULL. */
const struct value *program_frame(const struct event *event);
