#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Usage: job-stacks.sh JOBID
#
# Prints, as events, the stacks of a Slurm job's processes on this node. Under sudo it takes only
# the caller's own, so every user may be allowed to run it. clusters.md has the srun line.
set -eu
here=$(dirname "$(readlink -f "$0")")
PATH=${here%/share/accelsnoop/slurm}/bin:/usr/local/bin:/usr/bin:/bin

case $#:${1-} in
1:*[!0-9]* | 1: | [!1]*)
	echo "usage: job-stacks.sh JOBID (a number, as squeue -o %A shows it)" >&2
	exit 2
	;;
esac

[ "${SUDO_UID:-0}" = 0 ] || owner=--uid=$SUDO_UID
if ! steps=$(pgrep -d, --uid=0 -f "^slurmstepd: \[$1\.") ||
	! tasks=$(pgrep -d, -P "$steps" ${owner:+"$owner"}); then
	echo "job $1 has no process of yours on $(uname -n)" >&2
	exit 1
fi
exec accelsnoop stacks --json -p "$tasks"
