"""Real uprobes for the live tests, made by hand so as not to depend on the code under test."""
import contextlib
import functools
import glob
import os
import subprocess
from pathlib import Path

TRACEFS = Path("/sys/kernel/tracing")
UPROBE_EVENTS = TRACEFS / "uprobe_events"

# Every group that this run makes, through perf-leak or by hand, starts with this.
GROUP = f"pltest{os.getpid()}"

IS_ARM64 = os.uname().machine == "aarch64"
FIRST, SECOND = ("%x0", "%x1") if IS_ARM64 else ("%di", "%si")
CLASSIC_FIELDS = {
    "malloc": f"bytes={FIRST}",
    "calloc": f"n={FIRST} elem_size={SECOND}",
    "realloc": f"oldmem={FIRST} bytes={SECOND}",
    "free": f"mem={FIRST}",
}


@functools.cache
def why_no_tracing():
    if os.geteuid() != 0:
        return "tracing needs root"
    if not UPROBE_EVENTS.exists():
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], capture_output=True)
    return None if os.access(UPROBE_EVENTS, os.W_OK) else "this machine has no uprobes"


def write_definition(line):
    """Appends: truncating the file would delete everybody's probes."""
    descriptor = os.open(UPROBE_EVENTS, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, line.encode() + b"\n")
    finally:
        os.close(descriptor)


def installed_probes(prefix=GROUP + "_"):
    """The "group/event" names that start with the prefix. A reading of uprobe_events may skip lines
    while others delete theirs."""
    # Unlike pathlib's, this glob passes over a folder that is removed meanwhile.
    folders = glob.glob(prefix.rstrip("/") + "*/*/", root_dir=TRACEFS / "events")
    return sorted(folder.rstrip("/") for folder in folders if folder.startswith(prefix))


def remove_probes(prefix=GROUP + "_"):
    for name in installed_probes(prefix):
        write_definition(f"-:{name}")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def libc_path():
    return os.path.realpath(output_of("gcc", "-print-file-name=libc.so.6").strip())


def libc_offsets():
    """libc's code lies at the same offset in the file as in memory."""
    rows = (line.split() for line in output_of("nm", "-D", libc_path()).splitlines())
    return {row[2].split("@")[0]: int(row[0], 16) for row in rows if len(row) == 3}


@contextlib.contextmanager
def classic_probes():
    """Installs the classic recipe and yields its "group:event" names."""
    group, offsets, events = f"{GROUP}_classic", libc_offsets(), []
    try:
        for function, fields in CLASSIC_FIELDS.items():
            place = f"{libc_path()}:{offsets[function]:#x}"
            write_definition(f"p:{group}/{function} {place} {fields}")
            events.append(f"{group}:{function}")
            if function != "free":
                write_definition(f"r:{group}/{function}_ret {place} $retval")
                events.append(f"{group}:{function}_ret")
        yield events
    finally:
        remove_probes(group + "/")


def record_classic(trace, command, *perf_options, **options):
    """Runs the command under stock perf and the classic probes; returns what it printed."""
    with classic_probes() as events:
        return output_of("perf", "record", "-q", "-N", "-m", "32M", "-o", trace, *perf_options,
                         "-e", ",".join(events), "--", *command, **options)
