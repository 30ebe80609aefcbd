accelsnoop(1)

# NAME

accelsnoop - say why an MPI or accelerator job has failed or hangs

# SYNOPSIS

*accelsnoop record* [_OPTIONS_] *--* _CMD_ [_ARG_...]++
*accelsnoop record* [_OPTIONS_] *-p* _PID_[,_PID_...]++
*accelsnoop record* [_OPTIONS_] *-a*++
*accelsnoop stacks* [*--json*] [*--all*] [*-o* _DIR_] *-p* _PID_[,_PID_...] | *-a*++
*accelsnoop report* [*--json* | *--html*] [_OPTIONS_] _PATH_...++
*accelsnoop resolve* _DIR_ [*--pid* _PID_] [*--json*] [_ADDR_|_KERNEL_...]++
*accelsnoop export* *--format* perf|folded|trace *-o* _FILE_ _PATH_...++
*accelsnoop check* [*-v*] [*--symbol-path* _DIR_] [*--locate* _NAME_=_ADDRESS_] [_LIB_...]

# DESCRIPTION

accelsnoop places eBPF probes in the libraries that unmodified programs use, and
writes what they see as JSON events with symbolised stacks. It also takes the stacks of
crashes, kills and hangs. Only *record* and *stacks* need root.
Every command has *--help*, and *--version* prints the version.

# RECORD

Starts _CMD_ and traces it and its descendants. Under *sudo*(8), _CMD_ runs as the
invoking user, with their environment and limits, and they own the recording.
It ends with the verdict of each job in trouble.
A _SIZE_ may end in K, M or G. A _TIME_ is in seconds, or ends in s, m, h or d.

*-p*, *--pid* _PID_[,_PID_...]
	Trace running processes and their descendants instead.

*-a*, *--all*
	Trace every process in the collector's PID namespace instead.

*--cgroup* _PATH_
	With *-a*, only this cgroup and those below it.

*--slurm-job* _ID_
	With *-a*, only what Slurm starts for this job, which need not have begun.

*-o*, *--output* _DIR_
	The folder to write, by default accelsnoop-_HOST_-_TIME_. It must be empty.

*--append*
	Continue the recording in _DIR_.

*--max-size* _SIZE_
	Bound the folder. Jitdumps and successful calls go first, and failures last.

*--group* _NAME_
	Let this group read the recording. With *-p* and *-a* it is otherwise private.
	Of several, separated by commas, the first that exists counts.

*-d*, *--duration* _TIME_
	Stop tracing after this long.

*-e*, *--events* _LIST_
	Any of mpi, hsa, adump and nccl, with commas between. The default is all.

*--lib* _PATH_
	Attach to this library or executable before starting. Repeatable.

*--locate* _NAME_=_ADDRESS_
	Where a hidden function starts, as *nm*(1) prints it. Repeatable.

*--stacks* default|all|none
	By default, failures, loads and registrations have a stack.

*--stall* _TIME_
	Take the stacks of a job that has made no progress for this long. The default
	is 300 seconds, and 0 turns it off.

*--symbol-path* _DIR_
	Also look here for separate debug files. Repeatable.

*--buffer-size* _SIZE_
	The size of the ring buffer. Raise it when events are lost.

*--stack-size* _SIZE_
	How much of a thread's stack is copied for unwinding.

*--max-object-size* _SIZE_
	The bytes of a larger GPU code object are not kept.

*--no-jitdump*
	Write no jitdumps. *export* makes them when it needs them.

*--listen* [_ADDR_:]_PORT_
	Serve Prometheus metrics at /metrics. _ADDR_ defaults to 127.0.0.1, and
	:_PORT_ means all IPv4 addresses.

*--json*
	Also write the events to standard output.

*-q*, *--quiet*
	Print no live lines and no verdict. Warnings and errors still appear.

*-v*, *--verbose*
	Print a live line for every event, and say why a file or probe is passed over.

# STACKS

Prints where every rank is now, and whom it waits for. The job need not have been
traced, and no rank is stopped or signalled.

*-p*, *--pid* _PID_[,_PID_...]
	These processes and their descendants, so a launcher's will do.

*-a*
	Every process that maps a traced runtime.

*-o*, *--output* _DIR_
	Also write a recording, which *report* merges with those of other nodes.

*--all*
	Show the libraries' inner frames and idle threads too.

*--json*
	Print the events instead.

*--symbol-path* and *-v* are as for *record*.

# REPORT

Says what happened, over one recording or one from each node: each job's first
failure, errors by call site, GPU code objects, adump callbacks, and what may be
missing. _PATH_ is a recording, a folder of recordings, an events.jsonl, or - for
standard input. It may be packed by tar or zip, and compressed by gzip, zstd, xz
or bzip2. *resolve* and *export* take the same.

*--job* _ID_, *--user* _NAME_
	Only this job, by its launcher's or its scheduler's id, or this user's jobs.

*--since* _TIME_, *--until* _TIME_
	Only the jobs that ran in between, each of them whole. _TIME_ is a length
	such as 90m, for that long ago, or a date and time such as '2026-03-01 14:00'.

*--html*
	Print one web page instead, which opens offline.

*--all*
	Do not shorten lists, messages and stacks to fit a screen.

*--json*
	Print one JSON object instead.

# RESOLVE

Maps each device address to its process, code object, kernel, source line and
inlined calls. A _KERNEL_ is a part of a name, or a pattern with wildcards.
With neither, it finds the addresses in a ROCm fault log on standard input.

*--pid* _PID_
	Consider only this process.

*--json*
	Print JSON instead.

# EXPORT

Several hosts are joined on one timeline, by their wall clocks.

*-f*, *--format* perf|folded|trace
	A perf.data whose samples are the events, stacks for a flame graph, or
	Trace Event JSON for Perfetto.

*-o*, *--output* _FILE_
	Where to write. Except for perf, - is standard output.

*--kernels* _NAME_
	For perf: only the GPU kernels with _NAME_ in their names, or that match it
	as a pattern.

To see GPU instructions in *perf-annotate*(1), pass it
*--objdump=accelsnoop-objdump*.

# CHECK

Prints what the kernel allows and, for each library, the runtime recognised, how
each probe was located, and what is missing, with the remedy. An address is the
probe's, which is 4 past a function's where that starts with *endbr64* and a push.
With *-v*, it says on standard error why each file is passed over.

# EXIT STATUS

0 on success, 1 on failure and 2 on wrong usage. With _CMD_, *record* exits with
its status: 128+_N_ for signal _N_, 126 and 127 as in a shell, and 125 when
accelsnoop itself fails.

# ENVIRONMENT

*ACCELSNOOP_GPU*
	The target that accelsnoop-objdump decodes for, such as gfx90a. The default
	is that of the process's first load.

*ACCELSNOOP_STATE*
	The folder in which *record* remembers libraries, instead of /var/lib/accelsnoop.
	If it is empty, none are remembered.

*LLVM_OBJDUMP*
	The llvm-objdump that accelsnoop-objdump runs.

# FILES

_DIR_/events.jsonl
	The events, one JSON object a line. Older parts are events._N_.jsonl.

_DIR_/jit-_PID_.dump
	A jitdump for each process that loaded GPU code.

_DIR_/objects/
	Each distinct code object once.

/var/lib/accelsnoop/libraries
	Libraries that were attached late. The next run attaches to them at its start.

_PREFIX_/share/accelsnoop/
	Files for Grafana, Prometheus, Alloy and Slurm.

_PREFIX_/share/doc/accelsnoop/
	The manual, and the JSON Schema of the events.

# EXAMPLES

```
sudo accelsnoop record -o run -- mpirun -n 4 ./solver
accelsnoop report run
accelsnoop export --format perf -o run.data run
sudo systemctl enable --now accelsnoop
```

# SEE ALSO

*perf-report*(1), *perf-inject*(1), *mpirun*(1)
