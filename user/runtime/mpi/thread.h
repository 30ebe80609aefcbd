/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "runtime/runtime.h"

void mpi_describe_thread(const struct hit *hit, const struct stack *stack, bool is_alive,
			 struct value *fields);
