// SPDX-License-Identifier: BSD-2-Clause
#include "runtime/runtimes.h"

#include "event/type.h"
#include "trace/plug/plug.h"

#define RUNTIME(name) extern const struct runtime name##_runtime;
#define ALL_RUNTIMES RUNTIME(mpi) RUNTIME(hsa) RUNTIME(adump) RUNTIME(nccl) RUNTIME(python)

ALL_RUNTIMES

#undef RUNTIME
#define RUNTIME(name) &name##_runtime,

static const struct runtime *const built_in[] = { ALL_RUNTIMES NULL };

_Static_assert(ARRAY_SIZE(built_in) - 1 <= RUNTIME_MAX, "raise RUNTIME_MAX");

void runtimes_plug_in(void)
{
	runtimes = built_in;
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
		event_types_add((*runtime)->event_types);
}
