// SPDX-License-Identifier: BSD-2-Clause
/* Hangs: who waits for whom. */
#include "story.h"

#define STALL "a 0 9 job.stall 'stalled_ns':300000000000"
#define IN(rank, function) "a " #rank " 9 process.stack 'trigger':'stall','function':'" function "'"

/* clang-format off */
VERDICT(a_cycle, "hang - 0-1",
	"for 5 min: rank 0 waits for 1, which waits for 0",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Recv") ",'peer':1",
	IN(1, "MPI_Recv") ",'peer':0",
	IN(2, "MPI_Recv") ",'peer':0")

VERDICT(several_peers_make_no_cycle, "hang - -",
	"ranks 0-1 are in MPI_Waitall",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Waitall") ",'peers':[1]",
	IN(1, "MPI_Waitall") ",'peers':[0]")

VERDICT(a_rank_outside, "hang - 1",
	"rank 1 is stuck in I/O at a.c:7, while rank 0 is in MPI_Barrier",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Barrier"),
	"a 1 9 process.stack 'trigger':'stall','state':'io','caller':'a.c:7'")

VERDICT(only_the_one_that_is_awaited, "hang - 2",
	"rank 2 is computing",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Recv") ",'peer':2",
	"a 1 9 process.stack 'trigger':'stall','state':'running','caller':'a.c:7'",
	"a 2 9 process.stack 'trigger':'stall','state':'running','caller':'a.c:7'")

VERDICT(a_rank_that_has_finalized, "hang - 1",
	"rank 1 has called MPI_Finalize",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Recv") ",'peer':1",
	IN(1, "MPI_Finalize"),
	IN(2, "MPI_Finalize"))

VERDICT(which_of_them_is_not_known, "hang - -",
	"ranks 1-2 have called MPI_Finalize",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Recv"),
	IN(1, "MPI_Finalize"),
	IN(2, "MPI_Finalize"))

VERDICT(the_end_of_a_chain, "hang - 1",
	"rank 1 is in MPI_Recv from rank 0, tag 41",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Allreduce"),
	IN(1, "MPI_Recv") ",'peer':0,'tag':41",
	IN(2, "MPI_Recv") ",'peer':1")

VERDICT(different_collectives, "hang - 2",
	"different collectives",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Barrier"),
	IN(1, "MPI_Barrier"),
	IN(2, "MPI_Bcast"))

VERDICT(no_suspect_while_stacks_are_missing, "hang - -",
	"MPI_Recv",
	"a 0 1 mpi.init 'size':3",
	"a 1 1 mpi.init 'size':3",
	"a 2 1 mpi.init 'size':3",
	STALL,
	IN(0, "MPI_Barrier"),
	IN(1, "MPI_Recv"))

VERDICT(the_thread_that_uses_mpi_counts, "hang - -",
	"ranks 0-1 are in MPI_Barrier",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Barrier"),
	"a 1 9 process.stack 'trigger':'stall','state':'sleeping','caller':'a.c:7'",
	IN(1, "MPI_Barrier") ",'pid':101,'tid':7")

VERDICT(a_kill_keeps_the_peer_of_the_stall, "hang - 0-1",
	"waits for 1",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Recv") ",'peer':1",
	IN(1, "MPI_Recv") ",'peer':0",
	"a 0 20 process.stack 'trigger':'kill','function':'MPI_Recv'")

VERDICT(killing_a_hung_rank_is_no_cause, "hang - -",
	"no progress",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	"a 0 20 process.exit 'signal':9,'sender':{'role':'other'}")

VERDICT(a_crash_is, "crash 1 -",
	"SIGSEGV",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	"a 1 20 process.crash 'signal':11")

VERDICT(a_job_that_moves_on, "- - -",
	"",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Recv"),
	"a 1 20 job.stall_end 'cause':'progress'")

VERDICT(a_kill_wakes_a_stopped_rank, "hang - 1",
	"rank 1 is stopped",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Barrier"),
	"a 1 9 process.stack 'trigger':'stall','state':'stopped','caller':'a.c:7'",
	"a 1 20 process.stack 'trigger':'kill','state':'running','caller':'a.c:7'")

#define TIMED_OUT(rank, sent) \
	"a " #rank " " #sent " process.stack 'trigger':'kill','function':'MPI_Recv'", \
	"a " #rank " 30 process.exit 'exit_code':1,'sender':{'role':'scheduler','signal':15," \
	"'mono_ns':" #sent "000000000}"

VERDICT(a_handler_of_the_time_limit_is_no_progress, "hang - 0-1",
	"rank 0 waits for 1",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Recv") ",'peer':1",
	IN(1, "MPI_Recv") ",'peer':0",
	"a 1 21 job.stall_end 'cause':'progress'",
	TIMED_OUT(0, 20),
	TIMED_OUT(1, 20))

VERDICT(progress_before_the_time_limit_is, "terminated - -",
	"ranks 0-1 are in MPI_Recv",
	"a 0 1 mpi.init 'size':2",
	"a 1 1 mpi.init 'size':2",
	STALL,
	IN(0, "MPI_Recv") ",'peer':1",
	IN(1, "MPI_Recv") ",'peer':0",
	"a 1 19 job.stall_end 'cause':'progress'",
	TIMED_OUT(0, 20),
	TIMED_OUT(1, 20))
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cycle),
		cmocka_unit_test(several_peers_make_no_cycle),
		cmocka_unit_test(a_rank_outside),
		cmocka_unit_test(only_the_one_that_is_awaited),
		cmocka_unit_test(a_rank_that_has_finalized),
		cmocka_unit_test(which_of_them_is_not_known),
		cmocka_unit_test(the_end_of_a_chain),
		cmocka_unit_test(different_collectives),
		cmocka_unit_test(no_suspect_while_stacks_are_missing),
		cmocka_unit_test(the_thread_that_uses_mpi_counts),
		cmocka_unit_test(a_kill_keeps_the_peer_of_the_stall),
		cmocka_unit_test(killing_a_hung_rank_is_no_cause),
		cmocka_unit_test(a_crash_is),
		cmocka_unit_test(a_job_that_moves_on),
		cmocka_unit_test(a_kill_wakes_a_stopped_rank),
		cmocka_unit_test(a_handler_of_the_time_limit_is_no_progress),
		cmocka_unit_test(progress_before_the_time_limit_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
