// SPDX-License-Identifier: BSD-2-Clause
#include "trace/plug/plug.h"

const struct runtime *const *runtimes = (const struct runtime *const[]){ NULL };
