"""Shallow stacks get short snapshots, which must change nothing but the cost."""
import os
import shutil
from pathlib import Path

import pytest

from support.command import PERF_LEAK, analyze, functions, perf_leak, unfreed_by_size
from support.recording import (
    Recorder,
    assert_exact,
    do_work,
    ready,
    record_attached,
    record_command,
)
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")

FIRST_THREAD, OLD_THREAD = 10008, 10016
NOBODY = 65534
EVERY_DEPTH = (24000, 1500, "with descendants")

needs_random_stacks = pytest.mark.skipif(
    Path("/proc/sys/kernel/randomize_va_space").read_text() == "0\n",
    reason="without address randomization the first thread gets no short snapshots")


def assert_exact_and_whole(books):
    report = assert_exact(books)
    sites = [site for site in report["leaks_by_backtrace"] if functions(site)[0] == "leak_at"]
    assert [(site["blocks"], site["complete"]) for site in sites] == [(1500, True)] * 5, [
        (site["smallest"], site["blocks"], site["stack_end"], functions(site)) for site in sites]


@pytest.mark.parametrize("environment", [0, 3000, 40000], ids="{} bytes above the stack".format)
def test_each_call_makes_one_whole_stack_at_every_depth(build, start, kernel, environment):
    target = start("env", "-i", "X=" + "x" * environment, build("depths.c"), *EVERY_DEPTH)
    assert_exact_and_whole(record_attached(start, target, env=kernel)[0])


def test_a_command_likewise(build, kernel):
    books, _ = record_command("--", build("depths.c"), *EVERY_DEPTH, env={**os.environ, **kernel})
    assert_exact_and_whole(books)


def test_without_randomization_a_new_program_begins_above_the_old_base(build, start):
    target = start("setarch", "-R", build("depths.c"), *EVERY_DEPTH, env={"X": "x" * 3000})
    assert_exact_and_whole(record_attached(start, target)[0])


def test_a_stack_size_still_limits_them(build):
    record_command("--stack-size", "2K", "--", build("depths.c"), 4000, 250)
    whole = sum(site["blocks"] for site in analyze("perf.data")["leaks_by_backtrace"]
                if site["complete"] and "main" in functions(site) and "sweep" in functions(site))
    assert 0 < whole <= 2048 // 16


def work_while_stopped(recorder, target):
    books = recorder.sleep_through(target)
    target.stdin.close()
    recorder.wait()
    return books


@needs_random_stacks
@pytest.mark.skipif(os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC,
                    reason="in a pid namespace only the first thread gets them")
def test_a_buffer_holds_more_of_them_than_of_full_snapshots(build, start):
    """4 MB hold 128 snapshots of 32 KB."""
    target = ready(start(build("depths.c"), 16, 300))
    recorder = Recorder(start, "--pid", target.pid, "--buffer", "4M")
    assert_exact(work_while_stopped(recorder, target))


@needs_random_stacks
def test_a_commands_first_thread_gets_them(build, start):
    recorder = Recorder(start, "--buffer", "4M", "--", build("depths.c"), 16, 600)
    work_while_stopped(recorder, ready(recorder.process))
    found = unfreed_by_size(analyze("perf.data"))
    assert found[FIRST_THREAD] == 600 > found.get(OLD_THREAD, 0)


def test_a_command_that_cannot_be_stopped_at_its_exec_does_without(build, start):
    """A process can have one tracer, and strace is first."""
    recorder = Recorder(start, "--", build("depths.c"), *EVERY_DEPTH,
                        wrapper=("strace", "-f", "-e", "trace=none", "-o", "/dev/null"),
                        env={"ASAN_OPTIONS": "detect_leaks=0"})
    books = do_work(ready(recorder.process))
    recorder.process.stdin.close()
    recorder.wait()
    assert_exact_and_whole(books)


def test_a_command_runs_untraced():
    status = perf_leak("record", "--", "sh", "-c", "cat /proc/$$/status").stdout
    assert "TracerPid:\t0\n" in status


@pytest.mark.parametrize("dropped", ["-sys_module", "-sys_ptrace,-setuid"])
def test_a_setuid_command_stays_setuid(dropped):
    shutil.copy(shutil.which("id"), "id")
    os.chown("id", NOBODY, NOBODY)
    os.chmod("id", 0o4755)
    if output_of("./id", "-u") != f"{NOBODY}\n":
        pytest.skip("this folder ignores setuid bits")
    record = (PERF_LEAK, "record", "--", "./id", "-u")
    assert output_of("setpriv", "--bounding-set", dropped, *record) == f"{NOBODY}\n"


def test_the_stack_pointer_stays_out_of_the_file(build, perf):
    record_command("--", build("depths.c"), 16, 1)
    lines = output_of("perf", "script", "-F", "event,trace").splitlines()
    returns = [line.split(")")[1].split() for line in lines if "malloc_ret" in line]
    assert {tuple(field.split("=")[0] for field in fields) for fields in returns} == {
        ("arg1", "stack_end")}
    assert b" sp;" not in Path("perf.data").read_bytes()
