perf-leak-diff(1)

# NAME

perf-leak-diff - compare two traces, reports or scans

# SYNOPSIS

*perf-leak diff* [_OPTION_...] _BEFORE_ _AFTER_

# DESCRIPTION

Shows which leaks are new, gone, faster or slower. Each of _BEFORE_ and _AFTER_
is a trace, or a report saved by *perf-leak analyze --format json*. It compares
findings, so a leak is one line however many stacks it has in either run.

Save the report of the first trace before you rebuild the program, because a
trace takes its function names from the binaries that ran.

Given two reports of *perf-leak scan --format json*, it shows what each holder,
loss and group of blocks has gained.

# OPTIONS

*--format* *text*|*json*
	The default is *text*.

*--resource* _NAME_
	The resource to read, such as *mmap*. The default is the heap, or else the
	only one in the trace.

*--symfs* _DIR_
	Look for the traced files under _DIR_, as for a trace from another machine or
	a container.

# EXAMPLES

```
perf-leak analyze --format json -o before.json
make && perf-leak record -- ./server
perf-leak diff before.json perf.data
```

# SEE ALSO

*perf-leak*(1), *perf-leak-analyze*(1)
