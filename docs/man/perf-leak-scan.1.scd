perf-leak-scan(1)

# NAME

perf-leak-scan - see what is in a heap, what is lost and what holds the rest

# SYNOPSIS

*perf-leak scan* *--pid* _N_ [*--interval* _TIME_] [_OPTION_...]++
*perf-leak scan* *--core* _FILE_ [_OPTION_...]

# DESCRIPTION

Lists the blocks that are in use in glibc's heap, and searches the process for
pointers to them. A block that nothing leads to is *lost*. Every other block is
*held* by a variable, a thread, the kernel or a mapping. Many real leaks are
held, so look for a holder that is too large or keeps growing.

It needs no probes, no restart and no debug symbols. Symbols and DWARF give
names to more variables and types. A type that ends in *?* is a guess. Sizes are
the allocator's, so up to 15 bytes more than the program asked for.

A running process is paused while its memory is copied, and runs on however
perf-leak ends. Nothing is written to it or run in it, and none of its calls is
cut short. This takes the right to
*ptrace*(2) it, which usually means root.

For jemalloc, tcmalloc, mimalloc and musl, use *perf-leak record --scan*.

# OPTIONS

*-p*, *--pid* _N_
	Scan this running process.

*--core* _FILE_
	Scan a core file, from the kernel or from *gcore*(1).

*--interval* _TIME_
	Scan twice, _TIME_ apart, and rank by growth. SIGINT cuts the wait short.

*--max-pause* _TIME_
	Refuse, with an estimate, if the pause would be longer. The default is 1s.

*--symfs* _DIR_
	Look for the program, its libraries and their debug files under _DIR_.

*--format* _FORMAT_
	*text* (the default), *json*, or *columns*: a line of numbers for each group
	of blocks.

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
