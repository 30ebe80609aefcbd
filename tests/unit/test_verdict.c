// SPDX-License-Identifier: BSD-2-Clause
/* One case for each rule of blame. */
#include "story.h"

#define INIT(host, rank, size) host " " #rank " 1 mpi.init 'size':" #size
#define ONE_HOST INIT("a", 0, 2), INIT("a", 1, 2)
#define TWO_HOSTS INIT("a", 0, 2), INIT("b", 1, 2)
#define BY(role, comm, signal, second)                                                          \
	"'sender':{'role':'" role "','comm':'" comm "','signal':" #signal ",'mono_ns':" #second \
	"000000000}"
#define FROM_OUTSIDE "'launcher_signal':{'signal':2,'comm':'mpirun','mono_ns':5000000000}"

/* clang-format off */
VERDICT(a_launchers_victim_on_a_slow_clock, "crash 0 -",
	"Rank 0 crashed with SIGSEGV at a.c:1.",
	TWO_HOSTS,
	"a 0 50 process.crash 'signal':11,'caller':'a.c:1'",
	"b 1 5 process.exit 'signal':15," BY("launcher", "mpirun", 15, 5))

VERDICT(a_handlers_abort_is_the_crash, "crash 0 -",
	"SIGSEGV",
	ONE_HOST,
	"a 0 5.1 mpi.abort 'exit_code':59",
	"a 0 5 process.crash 'signal':11,'caller':'a.c:1'")

VERDICT(an_abort_at_sigterm_is_a_victim, "exit 0 -",
	"without MPI_Finalize",
	TWO_HOSTS,
	"a 0 9 process.exit 'exit_code':0",
	"b 1 5.1 mpi.abort 'exit_code':59",
	"b 1 5.2 process.exit 'exit_code':59," BY("launcher", "mpirun", 15, 5))

VERDICT(a_crash_long_after_a_signal_is_its_own, "crash 0 -",
	"SIGSEGV",
	ONE_HOST,
	"a 0 90 process.crash 'signal':11,'caller':'a.c:1'",
	"a 0 91 process.exit 'signal':11," BY("scheduler", "slurmstepd", 15, 5))

VERDICT(ranks_that_fail_alike, "crash 0-1 -",
	"Ranks 0-1 crashed",
	TWO_HOSTS,
	"a 0 5 process.crash 'signal':11,'caller':'a.c:1'",
	"b 1 6 process.crash 'signal':11,'caller':'a.c:1'")

VERDICT(a_lost_peer_is_a_victim, "killed 1 -",
	"SIGKILL from pkill",
	TWO_HOSTS,
	"a 0 5 mpi.error 'fatal':true,'peer_lost':true",
	"b 1 50 process.exit 'signal':9," BY("other", "pkill", 9, 50))

VERDICT(so_is_one_that_aborts_over_it, "oom 1 -",
	"ran out of memory",
	TWO_HOSTS,
	"a 0 5 mpi.error 'class':'MPI_ERR_OTHER','message':'Connection reset by peer'",
	"a 0 5.1 mpi.abort 'exit_code':1",
	"b 1 50 process.exit 'signal':9,'oom':true")

VERDICT(a_vague_error_yields_to_a_clear_end, "exit 1 -",
	"status 3",
	TWO_HOSTS,
	"a 0 5 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER'",
	"b 1 50 process.exit 'exit_code':3")

VERDICT(a_vague_error_alone_is_to_blame, "mpi_error 0 -",
	"MPI_ERR_OTHER",
	TWO_HOSTS,
	"a 0 5 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER'",
	"b 1 6 process.exit 'signal':15," BY("launcher", "mpirun", 15, 6))

VERDICT(but_not_while_ranks_are_missing, "unknown - -",
	"nothing was recorded of rank 1",
	INIT("a", 0, 2),
	"a 0 5 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER'")

VERDICT(only_victims_were_recorded, "unknown - -",
	"only got SIGTERM from mpirun",
	INIT("a", 0, 2),
	"a 0 5 process.exit 'signal':15," BY("launcher", "mpirun", 15, 5))

VERDICT(within_the_skew_a_fault_goes_before_an_exit, "crash 1 -",
	"SIGSEGV",
	TWO_HOSTS,
	"a 0 5 process.exit 'exit_code':1",
	"b 1 9 process.crash 'signal':11,'caller':'a.c:1'")

VERDICT(on_one_host_the_earlier_goes_first, "exit 0 -",
	"status 1",
	ONE_HOST,
	"a 0 5 process.exit 'exit_code':1",
	"a 1 9 process.crash 'signal':11,'caller':'a.c:1'")

VERDICT(all_finalize_and_the_launcher_is_quicker, "exit 0 -",
	"rank 1 had called MPI_Finalize too",
	ONE_HOST,
	"a 0 4 mpi.finalize",
	"a 1 4 mpi.finalize",
	"a 0 5 process.exit 'exit_code':1",
	"a 1 6 process.exit 'signal':15," BY("launcher", "mpirun", 15, 6))

VERDICT(an_unknown_launcher_clears_up, "exit 0 -",
	"status 1",
	TWO_HOSTS,
	"a 0 9 process.exit 'exit_code':1",
	"b 1 5 process.exit 'signal':15," BY("ancestor", "run.sh", 15, 5))

VERDICT(an_unreachable_peer_is_not_the_same_failure, "mpi_error 0 -",
	"Not found",
	TWO_HOSTS,
	"a 0 9 mpi.error 'fatal':true,'class':'MPI_ERR_INTERN','detail':'pml: Not found'",
	"b 1 5 mpi.error 'fatal':true,'class':'MPI_ERR_INTERN','detail':'init: Unreachable'")

VERDICT(two_vague_errors_on_two_hosts, "unknown - -",
	"clocks cannot tell",
	TWO_HOSTS,
	"a 0 9 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER','message':'no memory'",
	"b 1 5 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER','message':'poll went wrong'")

VERDICT(a_time_limit, "terminated - -",
	"SIGTERM from slurmstepd",
	TWO_HOSTS,
	"a 0 5 process.exit 'signal':15," BY("scheduler", "slurmstepd", 15, 5),
	"b 1 2 mpi.error 'fatal':true,'class':'MPI_ERR_OTHER'")

VERDICT(ctrl_c, "terminated - -",
	"SIGINT from a terminal to mpirun",
	TWO_HOSTS,
	"a 0 6 process.exit 'signal':15," FROM_OUTSIDE,
	"b 1 2 process.exit 'signal':15," BY("launcher", "mpirun", 15, 2))

VERDICT(a_timeout_around_one_rank, "terminated - -",
	"timeout",
	ONE_HOST,
	"a 0 5 process.exit 'signal':15," BY("ancestor", "timeout", 15, 5),
	"a 1 6 process.exit 'signal':15," BY("launcher", "mpirun", 15, 6))

VERDICT(all_killed_by_one_outsider, "terminated - -",
	"pkill",
	ONE_HOST,
	"a 0 5 process.exit 'signal':15," BY("other", "pkill", 15, 5),
	"a 1 5 process.exit 'signal':15," BY("other", "pkill", 15, 5))

VERDICT(the_launchers_own_limit, "terminated - -",
	"no rank at fault",
	ONE_HOST,
	"a 0 5 process.exit 'signal':15," BY("launcher", "mpirun", 15, 5),
	"a 1 5 process.exit 'signal':15," BY("launcher", "mpirun", 15, 5))

VERDICT(old_sigterms_blame_nobody, "terminated - -",
	"SIGTERM",
	ONE_HOST,
	"a 0 5 process.exit 'signal':15",
	"a 1 6 process.exit 'signal':15")

VERDICT(an_old_volley_of_sigkills, "unknown - -",
	"does not decide",
	ONE_HOST,
	"a 0 5 process.exit 'signal':9",
	"a 1 5.01 process.exit 'signal':9")

VERDICT(an_exception_and_then_a_time_limit, "exception 1 -",
	"KeyError",
	ONE_HOST,
	"a 1 2 python.exception 'exception':'KeyError'",
	"a 1 2.1 mpi.finalize",
	"a 1 500 process.exit 'signal':15," BY("scheduler", "slurmstepd", 15, 500))

VERDICT(an_exception_that_was_outlived, "- - -",
	"",
	INIT("a", 0, 1),
	"a 0 2 python.exception 'exception':'KeyError'",
	"a 0 3 mpi.finalize",
	"a 0 4 process.exit 'exit_code':0")

VERDICT(the_exception_of_a_thread, "- - -",
	"",
	ONE_HOST,
	"a 0 2 python.exception 'exception':'KeyError','in_thread':true")

VERDICT(an_error_that_became_an_exception, "mpi_error 1 -",
	"MPI_Send with MPI_ERR_TAG at a.py:3",
	ONE_HOST,
	"a 1 2 mpi.error 'function':'MPI_Send','class':'MPI_ERR_TAG','caller':'a.py:3'",
	"a 1 2.1 python.exception 'exception':'Exception','caller':'a.py:3'")

VERDICT(the_root_of_mpichs_error_stack, "mpi_error 0 -",
	"MPI_ERR_IO: disk full.",
	ONE_HOST,
	"a 0 2 mpi.error 'fatal':true,'class':'MPI_ERR_IO',"
	"'message':'I/O error, error stack:\\nouter(1): failed\\ninner(2)..: disk full'")

VERDICT(a_short_cpp_name, "abort 0 -",
	"at ns::Mesh::cut+0x2a.",
	ONE_HOST,
	"a 0 2 mpi.abort 'caller':'ns::Mesh<a<b>, 3>::cut(std::vector<int>&)+0x2a'")

VERDICT(a_wrapper_that_fails, "never_started 1 -",
	"not found",
	INIT("a", 0, 2),
	"a 1 2 process.exit 'exit_code':127,'no_runtime':true",
	"a 0 3 process.exit 'signal':15," BY("launcher", "mpirun", 15, 3))

VERDICT(a_rank_that_leaves_quietly, "never_started 1 -",
	"before reaching MPI_Init",
	INIT("a", 0, 2),
	"a 1 1 process.start",
	"a 1 2 process.exit 'exit_code':0",
	"a 0 3 process.exit 'signal':15," BY("launcher", "mpirun", 15, 3))

VERDICT(a_gpu_fault_is_not_its_abort, "gpu_fault 0 -",
	"fault",
	ONE_HOST,
	"a 0 5 hsa.fault 'kind':'memory'",
	"a 0 5.1 process.crash 'signal':6")

VERDICT(refused_code_and_then_an_exit, "gpu_code 0 -",
	"It is for gfx90a.",
	ONE_HOST,
	"a 0 5 hsa.call 'failed':true,'load_failed':true,'reason':'It is for gfx90a.'",
	"a 0 6 process.exit 'exit_code':1")

VERDICT(refused_code_long_before, "exit 0 -",
	"status 1",
	ONE_HOST,
	"a 0 5 hsa.call 'failed':true,'load_failed':true",
	"a 0 600 process.exit 'exit_code':1")

VERDICT(an_npu_exception, "npu_exception 1 -",
	"task 7",
	ONE_HOST,
	"a 1 5 adump.exception 'task':7",
	"a 1 6 process.exit 'exit_code':1")

VERDICT(a_warning_alone, "- - -",
	"",
	ONE_HOST,
	"a 1 5 nccl.warning 'message':'slow link'")

VERDICT(a_warning_of_a_lost_peer, "exit 1 -",
	"status 3",
	TWO_HOSTS,
	"a 0 5 nccl.warning 'message':'Connection closed by remote peer'",
	"a 0 6 process.crash 'signal':6",
	"b 1 7 process.exit 'exit_code':3")

VERDICT(watchdogs, "unknown - 1",
	"look at rank 1",
	"a 0 1 process.start 'size':3",
	"a 1 1 process.start 'size':3",
	"a 2 1 process.start 'size':3",
	"a 0 5 process.crash 'signal':6,'stack':[]",
	"a 2 5 process.crash 'signal':6,'stack':[]",
	"a 1 6 process.exit 'signal':15," BY("launcher", "mpirun", 15, 6))

#define WORKER(rank) "a " #rank " 1 process.start 'size':2,'launcher':{'pid':9,'comm':'torchrun'}"

VERDICT(a_timeout_of_gloo, "unknown - 1",
	"look at rank 1",
	WORKER(0), WORKER(1),
	"a 0 5 python.exception 'exception':'RuntimeError',"
	"'message':'Timed out waiting 5000ms for recv operation to complete'",
	"a 0 5 process.exit 'exit_code':1",
	"a 1 6 process.exit 'signal':15," BY("launcher", "torchrun", 15, 6))

VERDICT(workers_without_a_runtime, "unknown - -",
	"rank 0 exited with status 1, which may only follow from waiting",
	WORKER(0), WORKER(1),
	"a 0 5 process.exit 'exit_code':1,'no_runtime':true",
	"a 1 6 process.exit 'signal':15,'no_runtime':true," BY("launcher", "torchrun", 15, 6))

VERDICT(a_childs_crash_that_the_rank_outlives, "- - -",
	"",
	INIT("a", 0, 1),
	"a 0 2 process.crash 'signal':11,'pid':7",
	"a 0 3 mpi.finalize",
	"a 0 4 process.exit 'exit_code':0")

VERDICT(a_childs_crash_that_it_does_not, "crash 0 -",
	"had a process, app (pid 7), that crashed",
	INIT("a", 0, 1),
	"a 0 2 process.crash 'signal':11,'pid':7",
	"a 0 4 process.exit 'exit_code':1")
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_launchers_victim_on_a_slow_clock),
		cmocka_unit_test(a_handlers_abort_is_the_crash),
		cmocka_unit_test(an_abort_at_sigterm_is_a_victim),
		cmocka_unit_test(a_crash_long_after_a_signal_is_its_own),
		cmocka_unit_test(ranks_that_fail_alike),
		cmocka_unit_test(a_lost_peer_is_a_victim),
		cmocka_unit_test(so_is_one_that_aborts_over_it),
		cmocka_unit_test(a_vague_error_yields_to_a_clear_end),
		cmocka_unit_test(a_vague_error_alone_is_to_blame),
		cmocka_unit_test(but_not_while_ranks_are_missing),
		cmocka_unit_test(only_victims_were_recorded),
		cmocka_unit_test(within_the_skew_a_fault_goes_before_an_exit),
		cmocka_unit_test(on_one_host_the_earlier_goes_first),
		cmocka_unit_test(all_finalize_and_the_launcher_is_quicker),
		cmocka_unit_test(an_unknown_launcher_clears_up),
		cmocka_unit_test(an_unreachable_peer_is_not_the_same_failure),
		cmocka_unit_test(two_vague_errors_on_two_hosts),
		cmocka_unit_test(a_time_limit),
		cmocka_unit_test(ctrl_c),
		cmocka_unit_test(a_timeout_around_one_rank),
		cmocka_unit_test(all_killed_by_one_outsider),
		cmocka_unit_test(the_launchers_own_limit),
		cmocka_unit_test(old_sigterms_blame_nobody),
		cmocka_unit_test(an_old_volley_of_sigkills),
		cmocka_unit_test(an_exception_and_then_a_time_limit),
		cmocka_unit_test(an_exception_that_was_outlived),
		cmocka_unit_test(the_exception_of_a_thread),
		cmocka_unit_test(an_error_that_became_an_exception),
		cmocka_unit_test(the_root_of_mpichs_error_stack),
		cmocka_unit_test(a_short_cpp_name),
		cmocka_unit_test(a_wrapper_that_fails),
		cmocka_unit_test(a_rank_that_leaves_quietly),
		cmocka_unit_test(a_gpu_fault_is_not_its_abort),
		cmocka_unit_test(refused_code_and_then_an_exit),
		cmocka_unit_test(refused_code_long_before),
		cmocka_unit_test(an_npu_exception),
		cmocka_unit_test(a_warning_alone),
		cmocka_unit_test(a_warning_of_a_lost_peer),
		cmocka_unit_test(watchdogs),
		cmocka_unit_test(a_timeout_of_gloo),
		cmocka_unit_test(workers_without_a_runtime),
		cmocka_unit_test(a_childs_crash_that_the_rank_outlives),
		cmocka_unit_test(a_childs_crash_that_it_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
