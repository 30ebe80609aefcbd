#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
#
# Records each Slurm job on each of its nodes, and leaves the verdict for its user. In slurm.conf:
#
#   Prolog=/usr/share/accelsnoop/slurm/job-hook.sh
#   Epilog=/usr/share/accelsnoop/slurm/job-hook.sh
#   PrologFlags=Alloc
#
# job-hook.conf has the settings, and clusters.md the rest. The prolog starts a keeper, which runs
# the collector in the node's SPOOL. Only the keeper touches FOLDER, which may hang. When the epilog
# tells it to, it hands in the recording, and the job's last keeper writes the verdict.
#
#   FOLDER/JOB.txt                the verdict
#   FOLDER/JOB/NODE               the recordings: the user's, so only used with the user's rights
#   FOLDER/.pending/JOB/running/  a file for each keeper that has yet to hand in
#   FOLDER/.pending/JOB/notes/    what they have to admit

PATH=/usr/bin:/bin
SETTINGS=/etc/accelsnoop/job-hook.conf
EPILOG_WAIT=10
self=$(readlink -f "$0")
here=${self%/*}
# The components of a heterogeneous job have numbers of their own, and one verdict.
job=${SLURM_HET_JOB_ID:-$SLURM_JOB_ID}
node=$SLURMD_NODENAME

complain() {
	logger -t accelsnoop "job $SLURM_JOB_ID: $*"
}

# For the verdict too.
admit() {
	complain "$*"
	echo "Warning: on $node, $*" >>"$run/notes"
}

is_valid() {
	case $1 in
	FOLDER | SPOOL | PATH) [[ $2 == /* ]] ;;
	KEEP_DAYS | NODE_WAIT | CHECK_EVERY) [[ $2 =~ ^[1-9][0-9]*$ ]] ;;
	START_WAIT) [[ $2 =~ ^[0-9.]*[1-9][0-9.]*$ ]] ;;
	KEEP_HEALTHY) [[ ${2,,} =~ ^(yes|no)$ ]] ;;
	MAX_SIZE | OPTIONS) ;;
	*) false ;;
	esac
}

read_settings() {
	local name value

	while IFS='=' read -r name value; do
		if is_valid "${name^^}" "$value"; then
			printf -v "${name^^}" %s "$value"
		else
			complain "$1: ignoring $name=$value (see $here/job-hook.conf)"
		fi
	done < <(sed -E -e '1s/^\xef\xbb\xbf//; s/(^|\s)#.*//; s/^\s+|\s+$//g; s/\s*=\s*/=/; /^$/d' \
		-e "s/=[\"'](.*)[\"']$/=\\1/; \$a\\" "$1")
}

make_roots_own() {
	mkdir -p "$1" && [[ $(stat -Lc '%u %A' "$1") == '0 d'????-??-? ]]
}

# as_user UID GID COMMAND...
as_user() {
	(cd / && timeout -k 10 3600 setpriv --reuid "$1" --regid "$2" --clear-groups --no-new-privs \
		env -i PATH="$PATH" "${@:3}") 3<&- 4<&-
}

as_owner() {
	as_user "$SLURM_JOB_UID" "$SLURM_JOB_GID" "$@"
}

prolog() {
	if ! make_roots_own "$SPOOL" || ! run=$(mktemp -d "$SPOOL/$SLURM_JOB_ID.XXXXXX"); then
		complain "not recorded: SPOOL must be a folder that root alone can write to"
		return
	fi
	mkfifo "$run/stop"
	exec 3<>"$run/stop" 4>"$run/busy"
	flock 4
	# Slurm ends the process group of a prolog.
	setsid -f "$self" keep "$run"
	# Nothing is written until the probes are live.
	# shellcheck disable=SC2016 # $0 is that shell's
	timeout "$START_WAIT" sh -c 'until [ -s "$0/recording/events.jsonl" ] || [ -e "$0/ended" ]; do
		sleep 0.03; done' "$run" ||
		admit "the job was let start before the probes were live, so its first events may be missing"
}

epilog() {
	for run in "$SPOOL/$SLURM_JOB_ID".*; do
		[ -p "$run/stop" ] || continue
		exec 4<"$run/busy"
		echo 1<>"$run/stop"
		flock -w $EPILOG_WAIT 4
	done
}

sign_in() {
	make_roots_own "$FOLDER" && (umask 077 && mkdir -p "$pending/running" "$pending/notes") &&
		touch "$pending" "$pending/running/$ticket"
}

job_is_gone() {
	local answer

	answer=$(squeue -h -j "$SLURM_JOB_ID" -t running,suspended,configuring,completing,stopped 2>&1)
	[[ -z $answer || $answer == *'Invalid job id'* ]]
}

record() {
	local collector

	# The libraries that it remembers are named in the recording, so each user has a list.
	export ACCELSNOOP_STATE=$SPOOL/user-$SLURM_JOB_UID
	# shellcheck disable=SC2086 # OPTIONS are words
	accelsnoop record -a --slurm-job "$SLURM_JOB_ID" --quiet --no-jitdump --max-size "$MAX_SIZE" \
		$OPTIONS -o "$run/recording" 2>"$run/log" &
	collector=$!
	{
		while sign_in & ! read -r -t "$CHECK_EVERY" -u 3 && ! job_is_gone; do :; done
		[ -e "$run/ended" ] || kill $collector
		wait
	} &
	wait $collector || admit "recording failed with status $?: $(tail -n 1 "$run/log")"
	touch "$run/ended"
	wait
}

# remove_recordings FOLDER
remove_recordings() {
	as_user "$(stat -c %u "$1")" "$(stat -c %g "$1")" find "$1" -mindepth 1 -delete && rmdir "$1"
}

hand_in() {
	local target=$recordings/$node count=1

	[ -d "$run/recording" ] || return 0
	# Job numbers come round again.
	if [[ -d $recordings && ! $(stat -c %u "$recordings") =~ ^(0|$SLURM_JOB_UID)$ ]]; then
		remove_recordings "$recordings" || return
	fi
	(umask 077 && mkdir -p "$recordings") && chown "$SLURM_JOB_UID:$SLURM_JOB_GID" "$recordings" ||
		return
	# A requeued job may have been here before.
	until as_owner mkdir "$target"; do
		as_owner test -e "$target" || return
		target=$recordings/$node.$((++count))
	done
	tar -C "$run/recording" -c . | as_owner tar -C "$target" -x && rm -r "$run/recording"
}

report() {
	# shellcheck disable=SC2016 # $0 is that shell's
	as_owner sh -c 'exec accelsnoop report "$@" "$0"/*' "$recordings" "$@"
}

is_healthy() {
	local facts

	facts=$(report --json) && [[ $facts != *'"verdict":'* && $facts != *'"first_failure":'* ]]
}

# A task of an array is known to its user as 777_3, and to a prolog as 780.
link_array_name() {
	local name

	name=$(squeue -h -t all -j "$job" -o '%A %i' | sed -n "s/^$job \([0-9]*_[0-9]*\)$/\1/p")
	[ -z "$name" ] || ln -sfn "$job.txt" "$FOLDER/$name.txt"
	[[ -z $name || ! -d $recordings ]] || ln -sfn "$job" "$FOLDER/$name"
}

write_verdict() {
	local draft missing

	missing=$(find "$pending/running" -type f -printf '%f\n' | sed 's/@.*//' | sort -u | xargs)
	draft=$(mktemp "$FOLDER/.pending/$job.XXXXXX") || return
	chown "$SLURM_JOB_UID:$SLURM_JOB_GID" "$draft"
	{
		[ -z "$missing" ] || echo "Warning: no recording has come from $missing"
		find "$pending/notes" -type f -exec cat {} + 2>/dev/null
		if [ -d "$recordings" ]; then
			report 2>&1
			if [[ -z $missing && ${KEEP_HEALTHY,,} == no ]] && is_healthy; then
				remove_recordings "$recordings"
			else
				printf '\nFor more: accelsnoop report --all %s/*\n' "$recordings"
			fi
		fi
	} >"$draft"
	# The last keeper may have overtaken one that had given up on it.
	[[ -n $missing && ! -d $pending/running ]] || mv -fT "$draft" "$FOLDER/$job.txt"
	rm -f "$draft"
	link_array_name
}

# In case a node has gone down, the first keeper to finish stays to write what verdict it can.
wait_for_others() {
	local until=$((SECONDS + NODE_WAIT))

	mkdir "$pending/waiter" || return
	while [ -d "$pending/running" ] && ((SECONDS < until)); do
		sleep 1
	done
	[ ! -d "$pending/running" ] || write_verdict
	rmdir "$pending/waiter"
}

# older FOLDER TEST...
older() {
	find "$1/" -mindepth 1 -maxdepth 1 -name '[0-9]*' -mtime "+$((KEEP_DAYS - 1))" "${@:2}"
}

clean_folder() {
	local stamp=$FOLDER/.pending/cleaned old

	[ -z "$(find "$stamp" -mmin -60)" ] && touch "$stamp" || return
	older "$FOLDER/.pending" -exec rm -rf {} +
	older "$FOLDER" ! -type d -delete
	older "$FOLDER" -type d | while read -r old; do
		remove_recordings "$old"
	done
}

keep() {
	recordings=$FOLDER/$job pending=$FOLDER/.pending/$job ticket=$node@${run##*/}
	record
	rm "$run/stop"
	# A job that is still running holds its lock.
	older "$SPOOL" -type d -exec flock -n {}/busy rm -rf {} \;
	if ! sign_in; then
		complain "the recording stays in $run: root alone must be able to write to $FOLDER"
		return
	fi
	hand_in 2>"$run/log" ||
		admit "the recording could not be copied, and stays in $run: $(tail -n 1 "$run/log")"
	[ ! -e "$run/notes" ] || cp "$run/notes" "$pending/notes/$ticket"
	[ -d "$run/recording" ] || rm -r "$run"
	rm "$pending/running/$ticket"
	if rmdir "$pending/running"; then
		write_verdict
		rm -rf "$pending"
		flock -u 4
		clean_folder
	else
		flock -u 4
		wait_for_others
	fi
}

main() {
	set -o pipefail
	umask 022
	cd / && [[ $job =~ ^[0-9]+$ ]] || return
	read_settings "$here/job-hook.conf"
	[ ! -e $SETTINGS ] || read_settings $SETTINGS
	PATH=${here%/share/accelsnoop/slurm}/bin:$PATH
	case $1:$SLURM_SCRIPT_CONTEXT in
	keep:*) run=$2 && keep ;;
	*:prolog_slurmd) prolog ;;
	*:epilog_slurmd) epilog ;;
	esac
}

# A prolog or epilog that fails drains the node, which a missing trace does not deserve.
(main "$@") </dev/null >/dev/null 2>&1
exit 0
