/* SPDX-License-Identifier: BSD-2-Clause */
/* All that a runtime needs to include. trace/plug/plug.h says what it has to provide. */
#pragma once

#include "event/loss.h"
#include "event/meaning.h"
#include "trace/decode/decoder.h"
#include "trace/decode/emit.h"
#include "trace/decode/frames.h"
#include "trace/plug/plug.h"
