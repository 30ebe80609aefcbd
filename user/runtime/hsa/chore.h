/* SPDX-License-Identifier: BSD-2-Clause */
/* Work on a large code object, which gets a thread of its own so that the decoder can go on. */
#pragma once

#include "base/base.h"

/* Embedded in what it works on. A zeroed one counts as done. */
struct chore {
	void (*work)(struct chore *chore);
	pthread_t thread;
	bool has_thread;
	_Atomic bool is_running;
};

/* Where too many are running already, the work is done before this returns. */
void chore_start(struct chore *chore, void (*work)(struct chore *chore));
/* Waits for the work to end. It has to be called before the chore is freed. */
void chore_finish(struct chore *chore);
