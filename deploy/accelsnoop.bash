# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Bash completion. Commands and options are read from --help, so they cannot fall behind.

_accelsnoop_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_accelsnoop() {
	local program=$1 word=$2 previous=$3 help i

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		help=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
		_accelsnoop_offer -W "$help --help --version"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			((i + 1 < COMP_CWORD)) || _accelsnoop_offer -c
			return
		fi
	done
	case $previous in
	-f | --format) _accelsnoop_offer -W "perf folded trace" ;;
	--stacks) _accelsnoop_offer -W "default all none" ;;
	-e | --events) _accelsnoop_offer -W "mpi hsa adump nccl all" ;;
	--user) _accelsnoop_offer -u ;;
	--group) _accelsnoop_offer -g ;;
	-p | --pid) _accelsnoop_offer -W "$(cd /proc && echo [0-9]*)" ;;
	*)
		[[ $word == -* ]] || return 0
		help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			grep -oE '^ +(-., +)?--[a-z-]+' | grep -oE -- '--[a-z-]+')
		_accelsnoop_offer -W "$help"
		;;
	esac
}

# With nothing to offer, bash completes file names.
complete -o default -F _accelsnoop accelsnoop
