/* SPDX-License-Identifier: BSD-2-Clause */
/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <stdbool.h>

int cmd_record(int argc, char **argv);
int cmd_stacks(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_resolve(int argc, char **argv);
int cmd_export(int argc, char **argv);
int cmd_check(int argc, char **argv);

/*
 * Explains getopt_long()'s result '?' or ':' in one line and returns EXIT_USAGE.
 * The option string must start with ':', so that getopt itself stays silent.
 */
int cmd_bad_option(int result, char **argv);
/* Returns false, after a message, unless @path is a folder. */
bool cmd_check_symbol_path(const char *path);
