"""Made-up programs whose leaks are known by construction."""
import collections

from support.script import Script

CYCLES, CYCLE_TIME = 200, 0.01


def run_cycles(work, cycles=CYCLES, script=None):
    """Calls work(script, i) every CYCLE_TIME, beside a block that is freed at once."""
    script = script or Script()
    start = script.time
    for i in range(cycles):
        script.time = start + i * CYCLE_TIME
        script.free(script.malloc(16, ["scratch", "serve", "main"]))
        work(script, i)
    return script


def server(leak=52, marks=False):
    """Two leaks (`leak` + 24 bytes a cycle) behind an 8 MB table and a ring of 2 MB."""
    ring = collections.deque()

    def work(script, i):
        if i == 20:
            script.malloc(8_000_000, ["build_table", "serve", "main"])
        ring.append(script.malloc(100_000, ["remember", "serve", "main"]))
        if len(ring) > 20:
            script.free(ring.popleft())
        if leak:
            script.malloc(leak, ["copy_name", "serve", "main"])
        script.malloc(24, ["make_error", "serve", "main"])
        if marks:
            script.mark()

    return run_cycles(work)


def save(script, path="trace.txt"):
    with open(path, "w") as file:
        file.write(str(script))
    return path


def verdicts(report):
    """The verdict of each site, by its name, in the report's order."""
    return {site["name"]: site["verdict"] for site in report["leaks_by_backtrace"]}


def acquire_handle(script, result):
    script.event("fopen__acquire__fopen")
    script.event("fopen__acquire_ret__fopen", f"result={result:#x}", ["open_log", "main"],
                 is_return=True)


def release_handle(script, handle):
    script.event("fopen__release__fclose", f"handle={handle:#x}")


def mmap(script, address, size):
    script.event("mmap__map__mmap", f"size={size}")
    script.event("mmap__map_ret__mmap", f"result={address:#x}", ["map_file", "main"],
                 is_return=True)


def munmap(script, address, size):
    script.event("mmap__unmap__munmap", f"handle={address:#x} size={size}")
    script.event("mmap__unmap_ret__munmap", "result=0", is_return=True)
