perf-leak-scan(1)

# NAME

perf-leak-scan - see what is in a heap, what is lost and what holds the rest

# SYNOPSIS

*perf-leak scan* *--pid* _N_ [*--interval* _TIME_] [_OPTION_...]++
*perf-leak scan* *--cgroup* _PATH_|_UNIT_ [_OPTION_...]++
*perf-leak scan* *--core* _FILE_ [_OPTION_...]

# DESCRIPTION

Lists the blocks that are in use in the heaps of glibc, jemalloc, tcmalloc,
mimalloc and musl, and searches the process for
pointers to them. A block that nothing leads to is *lost*. Every other block is
*held* by a variable, a thread, the kernel or a mapping. Many real leaks are
held, so look for a holder that is too large or keeps growing.

It needs no probes, no restart and no debug symbols. Symbols and DWARF give
names to more variables and types. A type that ends in *?* is a guess. Sizes are
the allocator's, so often more than the program asked for.

A running process runs on however perf-leak ends, and none of its calls is cut
short. Reading it takes the right to *ptrace*(2) it, which usually means root.

Where much memory is free inside the allocator, it says which blocks pin that,
and what would return it.

# OPTIONS

*-p*, *--pid* _N_
	Scan this running process. May be repeated.

*--tree*
	Scan its descendants too.

*--cgroup* _PATH_|_UNIT_
	Scan all processes of a control group, a systemd unit or a container.

*--core* _FILE_
	Scan a core file, from the kernel or from *gcore*(1).

*--interval* _TIME_
	Scan twice, _TIME_ apart, and rank by growth. SIGINT cuts the wait short.

*--snapshot* _WAY_
	*pause* holds the process while it is read, and is exact. *none* reads it as
	it runs, gives estimates, and calls nothing lost. *auto*, the default, pauses
	if that fits *--max-pause* and the memory that is left, and is else *none*.
	*fork* is exact with a far shorter pause, but runs system calls in the
	process, and each page that it writes meanwhile is copied.

*--max-pause* _TIME_
	The longest time for which a process may be paused. The default is 1s.

*--symfs* _DIR_
	Look for the program, its libraries and their debug files under _DIR_.

*--format* _FORMAT_
	*text* (the default), *json*, *html*, *columns* (a line for each group of
	blocks), or the holders' paths as *folded* or *pprof*.

*--top* _N_
	Print the first _N_ rows of each table. Without it, text fits one screen and
	the other formats have all rows.

*--contents*
	Show a short, escaped sample of each group. It may hold secrets. Without
	this option no byte of the process's memory is printed.

*-o*, *--output* _FILE_
	Write to _FILE_, replacing it only on success.

*--fail-on* *unreachable*
	Exit with status 3 if any block is lost.

# EXAMPLES

```
sudo perf-leak scan --pid 4242
sudo perf-leak scan --pid 4242 --interval 30s
perf-leak scan --core core.4242 --symfs ./image --format json
```

# SEE ALSO

*perf-leak*(1), *perf-leak-record*(1), *perf-leak-watch*(1), *gcore*(1), *core*(5)
