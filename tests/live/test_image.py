"""Copying a running process, and reading its core: what it may cost the target, and that the copy
is whole. programs/held_still.c loses 25 blocks, and would notice any harm."""
import collections
import ctypes
import json
import os
import re
import resource
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from support.command import IS_SANITIZED, PERF_LEAK, perf_leak
from support.recording import assert_running, begin, ready, state_of, wait_until
from support.tracing import IS_ARM64, output_of

LOST = {1000: 25}
KEPT_SIZE = 2008
PATIENT = ("--max-pause", "60s")
Health = collections.namedtuple("Health", "progress faults is_pending")


@pytest.fixture
def target(build, start):
    return lambda *arguments, wrapper=(), **options: ready(
        start(*wrapper, build("held_still.c"), *arguments, **options))


def health_of(process):
    begin(process)
    return Health(*map(int, process.stdout.readline().split()))


def scan(*arguments):
    return json.loads(perf_leak("scan", *arguments, "--format", "json").stdout)


def lost_by_size(report):
    lost = collections.Counter()
    for group in report["groups"]:
        lost[group["size"]] += group["unreachable_blocks"]
    return +lost


def blocks_of_size(report, size):
    return sum(group["blocks"] for group in report["groups"] if group["size"] == size)


def threads_of(process):
    return [int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()]


def scan_under_strace(process, *options, arguments=PATIENT):
    """Returns the exit status and the calls. LeakSanitizer cannot work under a tracer."""
    command = ["strace", "-f", "-qq", "-o", "calls", *options, PERF_LEAK, "scan", "--pid",
               str(process.pid), *arguments]
    asan = os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"
    done = subprocess.run(command, capture_output=True, text=True, timeout=120,
                          env={**os.environ, "ASAN_OPTIONS": asan})
    return done, Path("calls").read_text()


def test_threads_that_come_and_go_are_all_held(target):
    process = target("relays")
    for _ in range(8):
        before = health_of(process).progress
        report = scan("--pid", process.pid, *PATIENT)
        assert blocks_of_size(report, KEPT_SIZE) == 3
        assert lost_by_size(report) == LOST and report["warnings"] == []
        wait_until(lambda: health_of(process).progress > before)


def test_nothing_is_written_or_run_and_the_hold_ends_before_the_work(target):
    process = target("calls")
    done, calls = scan_under_strace(
        process, "-e", "trace=ptrace,process_vm_readv,process_vm_writev,openat,kill,tgkill,tkill,"
        "rt_sigqueueinfo,pidfd_send_signal,exit,clone,clone3")
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"ptrace\(PTRACE_(\w+)", calls)) == {
        "SEIZE", "INTERRUPT", "GETREGSET", "GETSIGINFO", "PEEKSIGINFO", *["PEEKTEXT"] * IS_ARM64}
    assert {int(tid) for tid in re.findall(r"PTRACE_INTERRUPT, (\d+)", calls)} == set(
        threads_of(process))
    assert set(re.findall(rf'"/proc/{process.pid}/[^"]*", (O_[A-Z]+)', calls)) == {"O_RDONLY"}
    assert not re.search(rf"writev|kill\({process.pid}\b|sigqueue|send_signal", calls)

    [tracer] = set(re.findall(r"^(\d+) +ptrace", calls, re.M))
    held = re.search(rf"PTRACE_SEIZE.*^{tracer} +exit\(", calls, re.M | re.S)[0]
    assert "process_vm_readv" in held
    assert all(path.startswith(("/proc/", "/sys/"))
               for path in re.findall(r'openat\(AT_FDCWD, "(.*?)"', held))


def test_system_calls_resume_and_no_signal_is_lost(target):
    process = target("calls")
    sigqueue = ctypes.CDLL(None).sigqueue
    sent = 0
    is_over = threading.Event()

    def send():
        nonlocal sent
        while not is_over.wait(0.0001):
            sent += sigqueue(process.pid, signal.SIGRTMIN, ctypes.c_void_p(sent)) == 0

    sender = threading.Thread(target=send)
    sender.start()
    try:
        for _ in range(10):
            scan("--pid", process.pid, *PATIENT)
    finally:
        is_over.set()
        sender.join()
    assert sent > 0 and health_of(process) == Health(progress=sent, faults=0, is_pending=1)


def test_a_stopped_process_stays_stopped(target):
    process = target("calls")

    def is_stopped():
        return {state_of(tid) for tid in threads_of(process)} == {"T"}

    process.send_signal(signal.SIGSTOP)
    wait_until(is_stopped)
    begin(process)
    assert lost_by_size(scan("--pid", process.pid, *PATIENT)) == LOST
    wait_until(is_stopped)
    os.set_blocking(process.stdout.fileno(), False)
    assert process.stdout.buffer.read() is None
    os.set_blocking(process.stdout.fileno(), True)
    process.send_signal(signal.SIGCONT)
    assert process.stdout.readline() == "0 0 1\n"


def test_the_target_runs_on_wherever_perf_leak_is_killed(target):
    process = target("calls")
    # Seven threads take 14 calls to stop, and then come their registers.
    moments = [("ptrace", nth) for nth in (1, 2, 3, 8, 14, 15, 20)]
    for call, nth in moments + [("waitid", 1), ("waitid", 5), ("process_vm_readv", 1), ("exit", 1)]:
        done, _ = scan_under_strace(process, "-e", f"inject={call}:signal=KILL:when={nth}")
        assert done.returncode == -signal.SIGKILL, (call, nth)
        assert health_of(process) == Health(progress=0, faults=0, is_pending=1)
        wait_until(lambda: {state_of(tid) for tid in threads_of(process)} == {"S"})


def test_a_long_pause_is_refused_with_its_estimate_before_anything_is_held(target):
    process = target("heap", 128)
    done, calls = scan_under_strace(process, "-e", "trace=ptrace",
                                    arguments=("--snapshot", "pause", "--max-pause", "1ms"))
    assert done.returncode == 1 and "ptrace" not in calls
    assert re.search(rf"copying 128\.\d MiB would pause process {process.pid} for about "
                     r"[\d.]+ m?s, and --max-pause allows 1", done.stderr)


def test_threads_that_are_seized_slowly_are_all_held(target):
    process = target("calls")
    done, _ = scan_under_strace(process, "-e", "inject=ptrace:delay_exit=15ms:when=1..14",
                                arguments=("--max-pause", "10s"))
    assert done.returncode == 0, done.stderr


def test_a_copy_that_overruns_the_limit_is_given_up(target):
    process = target("heap", 8)
    done, _ = scan_under_strace(process, "-e", "inject=ptrace:delay_exit=1s:when=3",
                                arguments=("--snapshot", "pause", "--max-pause", "900ms"))
    assert done.returncode == 1 and "--max-pause" in done.stderr
    assert health_of(process).faults == 0


def test_no_page_is_brought_in_or_unshared(target):
    process = target("pages")

    def pages():
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        status = Path(f"/proc/{process.pid}/status").read_text()
        return re.findall(r"^(?:Rss|Anonymous|Pss_Anon|Pss_Shmem|VmPTE):.*", rollup + status, re.M)

    [child] = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    health_of(process)
    wait_until(lambda: state_of(process.pid) == state_of(child) == "S")
    before = pages()
    report = scan("--pid", process.pid, *PATIENT)
    assert len(before) == 5 and pages() == before
    assert blocks_of_size(report, KEPT_SIZE) == 4 and lost_by_size(report) == LOST


def test_what_only_the_kernel_points_to_is_held(target):
    report = scan("--pid", target("kernel").pid, *PATIENT)
    assert blocks_of_size(report, KEPT_SIZE) == 2 and lost_by_size(report) == LOST
    names = " ".join(holder["name"] for holder in report["holders"])
    assert "epoll" in names and "timer" in names


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer needs more than is left")
def test_a_heap_that_fills_most_of_the_control_group_is_scanned_in_it(small_cgroup, target):
    large = target("heap", 56, wrapper=small_cgroup)
    report = json.loads(output_of(*small_cgroup, PERF_LEAK, "scan", "--pid", large.pid, *PATIENT,
                                  "--format", "json"))
    assert lost_by_size(report) == LOST and health_of(large).faults == 0


def test_a_process_under_a_debugger_is_not_paused(target, start):
    process = target("heap", 1)
    start("strace", "-o", "/dev/null", "-p", process.pid, stderr=subprocess.PIPE).stderr.readline()
    said = perf_leak("scan", "--pid", process.pid, "--snapshot", "pause", status=1).stderr
    assert "a debugger is attached" in said
    report = scan("--pid", process.pid)
    assert report["snapshot"] == "none" and "under a debugger" in report["warnings"][0]
    assert health_of(process).faults == 0


def core_by_gcore(target):
    process = target("relays", env={"MALLOC_ARENA_MAX": "1"})
    process.send_signal(signal.SIGSTOP)  # gdb cannot keep up with its threads
    wait_until(lambda: state_of(process.pid) == "T")
    output_of("gcore", "-o", "core", process.pid)
    return Path(f"core.{process.pid}")


def core_by_kernel(target, *arguments):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not pattern.startswith("core") or "/" in pattern or most != resource.RLIM_INFINITY:
        pytest.skip("the kernel does not write cores to the current folder here")
    process = target(*arguments or ["relays"], wrapper=("prlimit", "--core=unlimited"))
    process.send_signal(signal.SIGABRT)
    process.wait()
    [core] = Path().glob("core*")
    return core


@pytest.mark.parametrize("make_core", [core_by_kernel, core_by_gcore])
def test_a_core_gives_the_answer(target, make_core):
    report = scan("--core", make_core(target))
    assert blocks_of_size(report, KEPT_SIZE) == 3
    assert lost_by_size(report) == LOST and report["warnings"] == []
    assert report["processes"][0]["name"] == "held_still"


def assert_refused_or_partial(core, cause):
    done = perf_leak("scan", "--core", core, "--format", "json", status=None)
    if done.returncode == 0:
        report = json.loads(done.stdout)
        assert report["totals"]["unreachable_blocks"] is None
        assert cause in " ".join(report["warnings"])
    else:
        assert done.returncode == 1 and cause in done.stderr


@pytest.mark.parametrize("make_core", [core_by_kernel, core_by_gcore])
def test_a_cut_core_accuses_nobody(target, make_core):
    core = make_core(target)
    size = core.stat().st_size
    for length in size - 20000, size * 9 // 10, size // 2, size // 100, 20000, 3000, 100:
        os.truncate(core, length)
        assert_refused_or_partial(core, "cut short")


@pytest.mark.parametrize("field, value", [(0, 77), (8, 1 << 50), (16, 5), (32, 1 << 40), (40, 8)],
                         ids=["type", "offset", "address", "stored size", "size"])
def test_a_core_with_a_damaged_segment_accuses_nobody(target, field, value):
    core = core_by_kernel(target, "heap", 1)
    data = bytearray(core.read_bytes())
    first, count = struct.unpack_from("<Q16xH", data, 32)
    entries = [first + 56 * number for number in range(count)]
    writable = [at for at in entries if struct.unpack_from("<II", data, at) == (1, 6)]
    struct.pack_into("<Q", data, writable[0] + field, value)  # the program's own variables
    core.write_bytes(data)
    assert_refused_or_partial(core, "so no block is proven lost")


def test_the_target_outlives_its_scans_under_a_limit_on_threads(target):
    process = target("heap", 8)
    done, _ = scan_under_strace(process, "-e", "inject=clone,clone3:error=EAGAIN")
    assert done.returncode == 1 and "cannot start a thread" in done.stderr
    assert_running(process)
