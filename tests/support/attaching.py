"""Attaches a sampler to programs/restless.c over and over, and checks that it does no harm."""
import glob
import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

from support.command import PERF_LEAK, perf_leak

LIBRARIES = {"jemalloc": "libjemalloc", "tcmalloc": "libtcmalloc_minimal",
             "mimalloc": "libmimalloc"}
MAIN_THREADS = ["allocate", "compute", "read", "sleep", "epoll", "suspend"]
CHOICES = [("--sample", "512K"), ("--sample", "16K"), ("--size", "100")]


def library(name):
    """The path of a shared library, given by its own name or by that of its allocator."""
    name = LIBRARIES.get(name, name)
    return sorted(glob.glob(f"/usr/lib*/**/{name}.so.*") + glob.glob(f"/usr/lib64/{name}.so.*"))[0]


def preloading(allocator):
    return {"LD_PRELOAD": library(allocator)} if allocator in LIBRARIES else {}


def mimalloc_is_broken():
    """Threads that free each other's blocks find its heap corrupt, with nothing attached."""
    return os.path.realpath(library("libmimalloc")).endswith(".so.3.0")


def linkings():
    """By name: the compiler, and its flags. Debian's mimalloc aborts instead of throwing."""
    cxx = ("-std=c++17", "-Wl,--no-as-needed")
    all_of_them = {
        "glibc": ("g++", *cxx, "-DTHROWS", "-DCHILD_ALLOCATES"),
        "static glibc": ("gcc", "-static", "-DCHILD_ALLOCATES"),
        "musl": ("musl-gcc", "-DCHILD_ALLOCATES"),
        "static musl": ("musl-gcc", "-static", "-DCHILD_ALLOCATES"),
        "jemalloc": ("g++", *cxx, "-DTHROWS", "-DCHILD_ALLOCATES", library("libjemalloc")),
        "static jemalloc": ("g++", *cxx, "-DTHROWS", "-l:libjemalloc_pic.a"),
        "tcmalloc": ("g++", *cxx, "-DTHROWS", library("libtcmalloc_minimal")),
        "mimalloc": ("g++", *cxx, library("libmimalloc")),
    }
    if mimalloc_is_broken():
        del all_of_them["mimalloc"]
    return all_of_them


def mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(number, 16) for number in span.split("-"))
        yield start, end, permissions, int(offset, 16), "".join(path)


def count_gates(pid):
    return sum("perf-leak-gate" in path and "x" in permissions
               for _, _, permissions, _, path in mappings(pid))


def changed_code(pid):
    """The files whose code in the process is not as on the disk."""
    changed = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, permissions, offset, path in mappings(pid):
            if "x" in permissions and os.path.isfile(path):
                with open(path, "rb") as file:
                    expected = os.pread(file.fileno(), end - start, offset)
                if os.pread(memory.fileno(), len(expected), start) != expected:
                    changed.append(path)
    return changed


class Restless:
    """A running restless.c."""

    def __init__(self, program, main_thread):
        self.process = subprocess.Popen([program, main_thread], stdin=subprocess.PIPE, bufsize=0,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.pid, self.interruptions = self.process.pid, 0
        self.expect(b"ready\n")
        self.check()
        self.descriptors = sorted(os.listdir(f"/proc/{self.pid}/fd"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def expect(self, wanted):
        while True:
            assert select.select([self.process.stdout], [], [], 60)[0], "it hangs"
            line = self.process.stdout.readline()
            if line == wanted:
                return
            self.interruptions += line == b"interrupted\n"
            assert line == b"interrupted\n" or b"large alloc" in line, (line, self.process)

    def check(self):
        self.process.stdin.write(b"\n")
        self.expect(b"alive\n")

    def assert_as_before(self):
        self.check()
        assert changed_code(self.pid) == []
        assert sorted(os.listdir(f"/proc/{self.pid}/fd")) == self.descriptors

    def recorder(self, *options):
        return [PERF_LEAK, "record", "--pid", str(self.pid), "-o", "/dev/null", *options]


def attach_whole(target, choice):
    """Returns how long it took."""
    began = time.monotonic()
    done = subprocess.run(target.recorder(*choice, "--duration", "30ms"), capture_output=True,
                          text=True, timeout=120)
    took = time.monotonic() - began
    assert done.returncode == 0, done.stderr
    target.assert_as_before()
    return took


def attach_and_kill(target, choice, delay):
    """Returns whether the kill left the code patched."""
    with subprocess.Popen(target.recorder(*choice, "--duration", "30ms"),
                          stderr=subprocess.DEVNULL) as recorder:
        time.sleep(delay)
        recorder.send_signal(signal.SIGKILL)
    target.check()
    return changed_code(target.pid) != []


def attach_often(programs, attaches, seed, each=10):
    """Every other recorder is killed, at any time that a whole one may take. Returns how many of
    those left patches behind."""
    chance, usual_time, left_patched = random.Random(seed), 0.2, 0
    for number in range(attaches // each):
        with Restless(programs[number % len(programs)], chance.choice(MAIN_THREADS)) as target:
            gates = None
            for kills in chance.sample([True, False] * (each // 2), each):
                if kills:
                    left_patched += attach_and_kill(target, chance.choice(CHOICES),
                                                    chance.uniform(0, usual_time))
                else:
                    usual_time = attach_whole(target, chance.choice(CHOICES))
                    gates = gates or count_gates(target.pid)
                    assert count_gates(target.pid) == gates, "mappings pile up"
            perf_leak("probe", "--remove")
            target.assert_as_before()
    return left_patched
