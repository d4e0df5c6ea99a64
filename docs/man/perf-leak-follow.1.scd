perf-leak-follow(1)

# NAME

perf-leak-follow - print the life of chosen blocks

# SYNOPSIS

*perf-leak follow* (*--size* _N_ | *--address* _A_ | *--site* _ID_) [_OPTION_...] [_TRACE_...]

# DESCRIPTION

Prints each allocation, reallocation and free of the chosen blocks in order,
with its stack and the number of them still held. This shows which of a site's
blocks are freed and which are not. _TRACE_ is as for *perf-leak-analyze*(1).

# OPTIONS

Give one of the first three.

*--size* _N_
	Blocks of exactly _N_ bytes.

*--address* _A_
	Blocks at this address, or with this handle.

*--site* _ID_
	The blocks of the site to which *analyze* gave this id.

*-p*, *--pid* _N_
	Only the blocks of this process.

*--resource* _NAME_
	The resource to read, such as *mmap*. The default is the heap, or else the
	only one in the trace.

*--symfs* _DIR_
	Look for the traced files under _DIR_, as for a trace from another machine or
	a container.

# EXAMPLES

```
perf-leak follow perf.data --size 52
perf-leak follow perf.data --site 9f3a61c2 | less
```

# SEE ALSO

*perf-leak*(1), *perf-leak-analyze*(1)
