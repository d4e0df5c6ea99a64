perf-leak-probe(1)

# NAME

perf-leak-probe - install probes, for recording with stock perf

# SYNOPSIS

*perf-leak probe* (*--pid* _N_ | *--exe* _FILE_) [_OPTION_...]

*perf-leak probe* (*--list* | *--remove*)

# DESCRIPTION

Installs the probes that *perf-leak-record*(1) would, and prints one line on
standard output: the *perf record* command for them, ready for more arguments.
The probes stay until they are removed. It needs root, except with *--dry-run*.

*perf-leak record* makes far smaller traces and loses fewer events. Use this
command to record together with other events, or with perf's own options.

# OPTIONS

*-p*, *--pid* _N_
	Install probes for this running process.

*--exe* _FILE_
	Install probes for a program that is yet to start.

*--list*
	List the probes that perf-leak has installed.

*--remove*
	Remove those probes, and no others. Also restore the code of any process
	whose *--sample* or *--size* recorder was killed.

*--dry-run*
	Print the probes instead of installing them.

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

*--force*
	The same.

# EXAMPLES

```
eval "$(perf-leak probe --pid 4242) -- sleep 10"
eval "$(perf-leak probe --exe ./server) -- ./server"
perf-leak probe --remove
```

# SEE ALSO

*perf-leak*(1), *perf-leak-record*(1), *perf-leak-analyze*(1), *perf-record*(1)
