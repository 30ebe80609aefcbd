// SPDX-License-Identifier: BSD-2-Clause
/* The cause of a crash or a kill, in words. */
#include "story.h"

#define INIT "a 0 1 mpi.init 'size':1"
#define CRASH_IN(frame)                                                                          \
	"a 0 2 process.crash 'signal':6,'caller':'a.c:7','stack':[{'file':'a.c','line':7," frame \
	"}]"

/* clang-format off */
VERDICT(a_division, "crash 0 -",
	"SIGFPE: a floating-point division by zero (FPE_FLTDIV).",
	INIT, "a 0 2 process.crash 'signal':8,'code':'FPE_FLTDIV','address':'0x401000'")

VERDICT(an_address_that_is_not_mapped, "crash 0 -",
	"SIGSEGV: nothing is mapped at 0x5000 (SEGV_MAPERR).",
	INIT, "a 0 2 process.crash 'signal':11,'code':'SEGV_MAPERR','address':'0x5000'")

VERDICT(a_fault_without_an_address, "crash 0 -",
	"wild or misaligned pointer",
	INIT, "a 0 2 process.crash 'signal':11,'code':'SI_KERNEL'")

VERDICT(a_code_without_words, "crash 0 -",
	"SIGSEGV: SEGV_PKUERR on address 0x5000.",
	INIT, "a 0 2 process.crash 'signal':11,'code':'SEGV_PKUERR','address':'0x5000'")

VERDICT(a_part_of_a_function, "crash 0 -",
	"in solve at a.c:7",
	INIT, CRASH_IN("'symbol':'solve._omp_fn.0'"))

VERDICT(a_part_of_a_method, "crash 0 -",
	"in Mesh::solve at a.c:7",
	INIT, CRASH_IN("'symbol':'Mesh::solve(int, ...) [clone .cold]'"))

VERDICT(a_method_of_python, "crash 0 -",
	"in Mesh.solve at a.c:7",
	INIT, CRASH_IN("'symbol':'Mesh.solve','language':'python'"))

VERDICT(a_procedure_of_a_module, "crash 0 -",
	"in solve at a.c:7",
	INIT, CRASH_IN("'symbol':'__mesh_MOD_solve'"))

VERDICT(an_error_that_fortran_found, "exit 0 -",
	"status 2 at a.f90:7: a Fortran runtime error.",
	INIT, "a 0 2 process.exit 'exit_code':2,'caller':'a.f90:7',"
	"'stack':[{'symbol':'_gfortran_runtime_error_at','internal':true}]")

VERDICT(a_limit_on_cpu_time, "killed 0 -",
	"SIGXCPU for exceeding its limit on CPU time",
	INIT, "a 0 2 process.exit 'signal':24,'sender':{'role':'kernel'}")

VERDICT(a_closed_pipe, "killed 0 -",
	"SIGPIPE for writing to a closed pipe or socket",
	INIT, "a 0 2 process.exit 'signal':13,'sender':{'role':'self'}")
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_division),
		cmocka_unit_test(an_address_that_is_not_mapped),
		cmocka_unit_test(a_fault_without_an_address),
		cmocka_unit_test(a_code_without_words),
		cmocka_unit_test(a_part_of_a_function),
		cmocka_unit_test(a_part_of_a_method),
		cmocka_unit_test(a_method_of_python),
		cmocka_unit_test(a_procedure_of_a_module),
		cmocka_unit_test(an_error_that_fortran_found),
		cmocka_unit_test(a_limit_on_cpu_time),
		cmocka_unit_test(a_closed_pipe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
