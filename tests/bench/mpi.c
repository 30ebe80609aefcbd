// SPDX-License-Identifier: BSD-2-Clause
/* Usage: mpi WORKLOAD COUNT. Rank 0 prints the clock around the work. */
#include <err.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The collector records this many errors from one place in full. */
#define ERRORS_PER_PLACE 20
/* As much as the collector copies of a stack by default. */
#define DEEP_STACK (64 << 10)

static int rank, size;

static void print_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (rank == 0)
		printf("clock ns=%ld\n", now.tv_sec * 1000000000 + now.tv_nsec);
}

/* Waits asleep, because hundreds of spinning ranks would starve the rest of the machine. */
static void pause_all(void)
{
	MPI_Request request;
	char line[64];
	int done = 0;

	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0) {
		puts("paused");
		(void)!fgets(line, sizeof(line), stdin);
	}
	MPI_Ibarrier(MPI_COMM_WORLD, &request);
	while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
		usleep(10000);
}

static __attribute__((noinline)) void fail(long count)
{
	while (count--)
		if (MPI_Send(&rank, 1, MPI_INT, size, 0, MPI_COMM_WORLD) == MPI_SUCCESS)
			errx(1, "a send to no rank succeeded");
}

static __attribute__((noinline)) void fail_below(size_t bytes, long count)
{
	char padding[bytes];

	explicit_bzero(padding, bytes);
	fail(count);
}

static void bounce(long count)
{
	double ball = 0;

	while (count--) {
		if (rank == 0)
			MPI_Send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
		MPI_Recv(&ball, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rank == 1)
			MPI_Send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
	}
}

/* Errors at different depths of the stack are not alike, and so are no storm. */
static void fail_distinctly(long count)
{
	for (long place = 1; place <= count / ERRORS_PER_PLACE; place++)
		fail_below(16 * place, ERRORS_PER_PLACE);
}

static void ignore(int number)
{
	(void)number;
}

static void raise_and_handle(int number, long count)
{
	signal(number, ignore);
	while (count--)
		raise(number);
}

/* The launcher would kill those that are slow to get here, so all wait for a signal. */
static __attribute__((noinline)) void crash_below(size_t bytes)
{
	char padding[bytes];
	sigset_t go;

	explicit_bzero(padding, bytes);
	sigemptyset(&go);
	sigaddset(&go, SIGWINCH);
	sigprocmask(SIG_BLOCK, &go, NULL);
	signal(SIGWINCH, ignore);
	puts("ready");
	sigemptyset(&go);
	sigsuspend(&go);
	*(volatile char *)(long)padding[0] = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

int main(int argc, char **argv)
{
	long count;

	if (argc != 3)
		errx(2, "usage: mpi WORKLOAD COUNT");
	count = strtol(argv[2], NULL, 0);
	setlinebuf(stdout);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

	if (strcmp(argv[1], "pingpong") == 0) {
		bounce(count / 10);
		print_clock();
		bounce(count);
	} else if (strcmp(argv[1], "storm") == 0) {
		print_clock();
		fail(count);
	} else if (strcmp(argv[1], "distinct") == 0) {
		fail_below(8192, 1);
		pause_all();
		print_clock();
		fail_distinctly(count);
	} else if (strcmp(argv[1], "signals") == 0) {
		print_clock();
		raise_and_handle(SIGUSR1, count);
	} else if (strcmp(argv[1], "faults") == 0) {
		print_clock();
		raise_and_handle(SIGSEGV, count);
	} else if (strcmp(argv[1], "crash") == 0) {
		pause_all();
		crash_below(DEEP_STACK);
	} else {
		pause_all();
		print_clock();
		fail_below(DEEP_STACK, count);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	print_clock();
	pause_all();
	return MPI_Finalize();
}
