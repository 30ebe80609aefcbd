// SPDX-License-Identifier: BSD-2-Clause
/* Usage: halo crash|hang. In a job of three or more, the last rank has the one bug or the other. */
#include <mpi.h>
#include <string.h>

#define HALO_TAG 41

static __attribute__((noinline)) void smooth(volatile double *cells)
{
	cells[1] = (cells[0] + cells[2]) / 2; // NOLINT(clang-analyzer-core.NullDereference)
}

int main(int argc, char **argv)
{
	double cells[3] = {}, residual = 0;
	int rank, size, is_last;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	is_last = rank == size - 1;
	smooth(is_last && !strcmp(argv[1], "crash") ? NULL : cells);
	if (is_last)
		MPI_Recv(cells, 1, MPI_DOUBLE, rank - 1, HALO_TAG, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
