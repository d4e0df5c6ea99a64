perf-leak-record(1)

# NAME

perf-leak-record - trace the allocations of a process

# SYNOPSIS

*perf-leak record* [_OPTION_...] *--pid* _N_... [*--tree*]

*perf-leak record* [_OPTION_...] *--cgroup* _PATH_|_UNIT_

*perf-leak record* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Finds the allocator that the process uses, places probes on it, and traces the
process with its threads and new children. It stops after the duration, at Ctrl-C,
or when they have all ended. The probes are then removed, and the process is
left running. It needs root.

Stacks are unwound while recording, so the trace is an ordinary, small perf.data
file, which only root may read. Each traced call costs the process some microseconds.

If a _COMMAND_ ends, perf-leak says how on standard error. The exit status is
perf-leak's own, not the command's.

# OPTIONS

*-p*, *--pid* _N_
	Attach to this running process. May be repeated.

*--tree*
	Attach to the descendants that it has already, too.

*--cgroup* _PATH_|_UNIT_
	Attach to all processes of a control group, given by its path, a systemd
	unit's name or a container's id. Those that join it later are traced too.

*-o*, *--output* _FILE_
	Write to _FILE_, or to standard output for *-*. The default is perf.data.

*--duration* _TIME_
	Stop after this long.

*--scan*
	At the end, read the memory of each traced process, and find out
	which blocks are lost and what holds the others. A _COMMAND_ that ends first
	is scanned at its exit, for which it runs under ptrace. The result goes into
	the trace, without any bytes of that memory. If the scan cannot be done,
	perf-leak says why and keeps the recording.

*--sample* _BYTES_
	Trace on average one allocation in so many bytes, such as 512K, and the frees
	of those blocks. Reports then give estimates, with 95% intervals. This costs a
	busy process little, but changes its allocator's code until the recording
	ends. Only on x86-64.

*--size* _N_|_MIN_-_MAX_
	Trace every block of these sizes, and no other. It changes the allocator's
	code as *--sample* does.

*--call-graph* *dwarf*|*fp*|*none*
	How to get stacks. *dwarf*, the default, needs no frame pointers. *fp* is
	cheaper, and right only if all the code has them.

*--stack-size* _BYTES_
	How much of the stack *dwarf* may look at. The default is 32K, and the most
	is 64K.

*--buffer* _BYTES_
	The kernel's buffer for each CPU. The default is up to 256M. Raise it if
	events are lost.

*--probes* _NAME_|_FILE_
	A probe set: *heap* (the default), *mmap*, *fd*, or a JSON file that
	describes another allocator. May be repeated.

*--pair* _ACQUIRE_:_RELEASE_
	Count the handles that one function returns and another takes, such as
	*fopen:fclose*. May be repeated.

*--mark* _FUNCTION_
	Count each call of _FUNCTION_ as one cycle of work, so that leaks are also
	given per cycle.

*--allocator* _NAME_[:_PREFIX_]
	Trace this allocator instead of the one found: *glibc*, *musl*, *jemalloc*,
	*tcmalloc*, *mimalloc*, or the name of a file. _PREFIX_ is what its functions'
	names start with.

*--risk-crash*
	Go on even where a return probe may kill the process.

*--snapshot* _WAY_
	How a scan reads a process, as for *perf-leak-scan*(1): *auto*, *pause*,
	*none* or *fork*.

*--max-pause* _TIME_
	The longest time for which a process may be stopped. For *--scan* the
	default is 1s.
	It is also stopped if it starts threads or children during the attach, by
	default for up to 2s. If that would take longer, perf-leak attaches without
	it and warns.

*--force*
	As *--risk-crash*, and allow a pause of any length for the attach.

# EXAMPLES

```
perf-leak record --pid 4242 --duration 30s
perf-leak record --pid 4242 --duration 5s --scan
perf-leak record --pid 4242 --duration 1h --sample 512K
perf-leak record --mark handle_request -- ./server --port 8080
perf-leak record --pid 4242 --probes fd
perf-leak record --pid 4242 --pair fopen:fclose
perf-leak record --pid 4242 -o - | perf-leak analyze
```

# SEE ALSO

*perf-leak*(1), *perf-leak-hunt*(1), *perf-leak-analyze*(1), *perf-leak-probe*(1),
*perf-leak-scan*(1), *perf-leak-watch*(1)
