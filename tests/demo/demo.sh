#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# Traces small programs that fail in several ways, and shows the result.
# Usage: demo.sh BUILD_FOLDER. Run by `make demo`.
set -eu

build=$1
accelsnoop=$build/accelsnoop
fixtures=$(realpath "$build/fixtures")
out=$build/demo

if [ "$(id -u)" != 0 ]; then
	echo "tracing needs root (run: sudo make demo)" >&2
	exit 1
fi

# The MPI jobs open ports, so they get a network of their own with nothing but loopback.
if [ $# = 1 ]; then
	exec unshare --net "$0" "$build" isolated
fi
ip link set lo up
# The demo leaves nothing behind, and its commands need nothing of the user who ran sudo.
export ACCELSNOOP_STATE=
unset SUDO_UID SUDO_GID
# shellcheck disable=SC3045 # every sh on Linux has it
ulimit -c 0

heading() {
	printf '\n== %s\n' "$1"
}

# record NAME STATUS COMMAND... runs a command that is to end with STATUS. Its output goes to
# NAME.log, so that the terminal shows only what accelsnoop says.
record() {
	name=$1 expected=$2 status=0
	shift 2
	# shellcheck disable=SC2016 # for the inner shell
	"$accelsnoop" record -o "$out/$name" --stall 1 -- sh -c 'exec "$@" >&3 2>&3' sh "$@" \
		3>"$out/$name.log" || status=$?
	if [ $status != "$expected" ]; then
		echo "the $name demo ended with status $status, not $expected (see $out/$name.log)" >&2
		exit 1
	fi
}

rm -rf "$out"
mkdir -p "$out"

heading "MPI: a two-rank job under Open MPI swallows one error and dies of another"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 \
	OMPI_MCA_btl=self,vader OMPI_MCA_osc=^ucx OMPI_MCA_oob_tcp_if_include=lo
mpi_err_rank=6
record mpi $mpi_err_rank mpirun.openmpi --oversubscribe -n 2 "$fixtures/solver"

heading "A crash: the last of three ranks reads through a null pointer"
record crash 139 mpirun.openmpi --oversubscribe -n 3 "$fixtures/halo" crash

heading "A hang: a rank waits for a message that nobody sends, until a time limit ends the job"
record hang 124 timeout 6 mpirun.openmpi --oversubscribe -n 4 "$fixtures/halo" hang

heading "A GPU fault: a kernel touches a page that is not there (the GPU is simulated)"
record fault 134 env LD_PRELOAD="$fixtures/libsimkfd.so" "$fixtures/hsa-driver" \
	file "$fixtures/blas.co" freeze queue launch reverse 2 fail saxpy page 0x7e0000a00028 finish

heading "HSA: AMD's real runtime loads one code object and refuses another (the GPU is simulated)"
record hsa 0 env LD_PRELOAD="$fixtures/libsimkfd.so" "$fixtures/hsa-driver" \
	file "$fixtures/blas.co" freeze keep file "$fixtures/blas-gfx90a.co"

heading "adump: a plugin registers its callbacks (Huawei's library is a stand-in)"
record adump 0 "$fixtures/adump-host" "$fixtures/adump_plugin.so" AdumpPluginInit register_half

heading "accelsnoop report $out"
"$accelsnoop" report "$out"

address=$(sed -n '/"name":"saxpy"/s/.*"address":"\(0x[0-9a-f]*\)".*/\1/p' "$out/hsa/events.jsonl")
heading "accelsnoop resolve $out/hsa $address"
"$accelsnoop" resolve "$out/hsa" "${address:?the kernel saxpy was not recorded}"

heading "The files"
find "$out" -type f | sort
echo
echo "Real: the probes, Open MPI, the HSA runtime and the GPU code, which is loaded but not run."
echo "Simulated: the GPU's kernel driver and the adump library."
