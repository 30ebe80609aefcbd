/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Valgrind and its like read a program's code and run a translation of it. They translate our
 * breakpoints too, and the program dies of SIGTRAP. So in each such process, traced or not, the
 * file's own bytes are written back over the breakpoints.
 */
#pragma once

#include "base/base.h"

/* What the main thread hears of every process. These need the process lock. */

void translators_note_mapping(pid_t pid, const char *path);
void translators_note_data_mapping(pid_t pid);
void translators_note_fork(pid_t pid, pid_t parent);
void translators_note_exec(pid_t pid);
/* Forgets those that have ended. Returns whether one of the rest maps its code as data. */
bool translators_need_data_mappings(void);
bool translators_include(pid_t pid);

/* These take the lock themselves. */

/* If the process is one, admits that its calls are not traced, and returns true. */
bool translators_admit(pid_t pid);
/* For a run that places no probes. */
void translators_ignore(void);
/* Finds those that are running, at the start and after notices were lost. */
void translators_find(void);
/* Call it after placing probes. */
void translators_clean_all(void);
