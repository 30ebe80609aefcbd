/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What bpf/nccl.bpf.c and user/runtime/nccl/ share. */
#pragma once

#include "storm_records.h"

/* Of ncclLastError, from NCCL 2.13 on. */
#define NCCL_MESSAGE_SIZE 1024

/* BLOB_TEXT is the message. A site's first param is where ncclLastError is. */
struct nccl_record {
	struct record head;
	struct storm_key key;
};
