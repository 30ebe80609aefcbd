/* SPDX-License-Identifier: BSD-2-Clause */
/* The standard's names for what a library calls otherwise. */
#pragma once

#include "base/base.h"

/* Turns internal_Send, PMPI_Send, MPI_SEND and pmpi_send_ into MPI_Send. Allocated, or NULL. */
char *mpi_standard_name(const char *name);
/* For the handles of MPICH and of the standard ABI. NULL for any other. */
const char *mpi_predefined_communicator(uint32_t handle);
