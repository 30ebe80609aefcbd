/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Looks at each newly mapped file, attaches to those that hold a runtime, and holds on to the files
 * of processes that use one. Its own thread never waits for a file: it leaves that to workers.
 */
#pragma once

#include "trace/watch/library.h"
#include "trace/watch/planning.h"

struct watcher_options {
	struct plan_options planning;
	char *const *libraries; /* of --lib */
	size_t library_count;
	char *const *command; /* or NULL */
	bool release_idle;
	bool without_probes; /* only recognise the libraries of running processes */
};

struct watcher;

/*
 * Starts on the libraries that are known already, which needs no BPF yet. Logs the cause of a
 * failure and returns NULL.
 */
struct watcher *watcher_start(const struct watcher_options *options,
			      const struct watcher_listener *listener);
/*
 * Call it once BPF is loaded. Returns when all known libraries have probes, or are stuck in a file
 * system. It reads the sideband meanwhile.
 */
void watcher_go_live(struct watcher *watcher);
/* Finishes what is queued, and starts to remove all probes. */
void watcher_stop(struct watcher *watcher);
/* Until now, the decoder can still tell which files are libraries. It accepts NULL. */
void watcher_free(struct watcher *watcher);

/* These need the process lock held. All but the first allow a NULL @watcher. */

void watcher_notice(struct traced_process *process, struct mapping *mapping, void *watcher);
/* Waits briefly until the process's files have been looked at; with @adopt, also held. */
void watcher_catch_up(struct watcher *watcher, struct traced_process *process, bool adopt);
/* Probes a function at @address in this process alone, as part of the library with this id. */
void watcher_probe(struct watcher *watcher, struct traced_process *process, uint64_t address,
		   uint64_t time, uint32_t library, const struct callback_site *probe);
/* Whether all that watcher_probe() has been asked for so far was in place by @time. */
bool watcher_had_probed(struct watcher *watcher, struct traced_process *process, uint64_t time);
