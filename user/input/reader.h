/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads recordings back, one event at a time. It warns of each line that it cannot use and goes
 * on, and shows its progress when standard error is a terminal. A file that it can read only in
 * part gives a `lost` whose `where` is "input".
 */
#pragma once

#include "event/event.h"

struct reader;

/*
 * Each path is a recording's folder, a folder of recordings, a file of events, an archive, or "-"
 * for standard input. With @passes above 1, the events come that many times, and only the last
 * pass warns. Logs the cause and returns NULL on failure.
 */
struct reader *reader_open(char *const *paths, size_t count, int passes);
/* The next event, valid until the next call. NULL at the end of a pass, or after an error. */
const struct event *reader_next(struct reader *reader);
/* The number of the recording that the last event came from. */
size_t reader_recording(const struct reader *reader);
/* The folder that a recording's `object` and `jitdump` paths start from. NULL in an archive. */
const char *reader_folder(const struct reader *reader, size_t recording);
/* Opens such a path, also in an archive. Returns a descriptor or a negative errno. */
int reader_open_file(struct reader *reader, size_t recording, const char *path);
/* Whether the file at @path is among those that it reads. */
bool reader_reads(const struct reader *reader, const char *path);
/* How many lines were skipped so far. */
uint64_t reader_bad_lines(const struct reader *reader);
/* 0, or a negative errno whose cause has been logged. Finding no event at all is an error. */
int reader_error(const struct reader *reader);
/* Returns what reader_error() does. */
int reader_close(struct reader *reader);
