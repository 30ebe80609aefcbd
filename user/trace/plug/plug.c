// SPDX-License-Identifier: BSD-2-Clause
#include "trace/plug/plug.h"

const struct runtime *const *runtimes = (const struct runtime *const[]){ NULL };

uint32_t runtimes_of_interpreters(void)
{
	uint32_t mask = 0;

	for (int i = 0; runtimes[i]; i++)
		mask |= (uint32_t)runtimes[i]->is_interpreter << i;
	return mask;
}
