"""A sampler changes its target's code. None of this may harm the target, or stay behind."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import attaching, tracing
from support.attaching import Restless, changed_code, count_gates, library
from support.command import PERF_LEAK, analyze, perf_leak
from support.recording import (Recorder, assert_exact, begin, do_work, parse_books, ready,
                               record_attached, state_of, wait_until)
from support.skips import not_on_arm64

pytestmark = [pytest.mark.usefixtures("uprobes"), not_on_arm64("there is no sampling")]

SAMPLE = ("--sample", "512K")
SIZE = ("--size", "10000-1M")
BRIEFLY = ("--duration", "10ms")


@pytest.fixture
def restless(build):
    def build_for(linking):
        compiler, *flags = attaching.linkings()[linking]
        return build("restless.c", *flags, compiler=compiler)

    return build_for


@pytest.fixture
def awkward(build, start):
    return lambda *how: ready(start(build("awkward.c"), *how))


@pytest.fixture
def killing(build):
    return lambda step, **more: {**os.environ, "FATAL_STEP": str(step), **more,
                                 "LD_PRELOAD": str(build("fatal_step.c", "-shared", "-fPIC"))}


def assert_refused(target, reason):
    """It must also run on, untouched."""
    before = Path(f"/proc/{target.pid}/maps").read_text()
    assert reason in perf_leak("record", "-p", target.pid, *SAMPLE, *BRIEFLY, status=1).stderr
    assert changed_code(target.pid) == [] and Path(f"/proc/{target.pid}/maps").read_text() == before
    assert not os.path.exists("perf.data") and do_work(target)


@pytest.mark.long
def test_many_attaches_half_of_them_killed(restless):
    """scripts/stress-sampling is the long version."""
    attaching.attach_often([restless(name) for name in attaching.linkings()], 48, seed=1, each=6)


@pytest.mark.parametrize("main_thread", attaching.MAIN_THREADS)
def test_a_whole_recording_interrupts_no_call(restless, main_thread):
    with Restless(restless("glibc"), main_thread) as target:
        attaching.attach_whole(target, SAMPLE)
        assert target.interruptions == 0 and count_gates(target.pid) == 1


@pytest.mark.parametrize("main_thread, options", [("compute", {}), ("read", {"FATAL_AT_STOP": "1"}),
                                                  ("sleep", {}),
                                                  ("suspend", {"FATAL_AT_STOP": "1"})])
@pytest.mark.long
def test_a_kill_after_each_step_of_the_errand(restless, killing, main_thread, options):
    """An errand takes 20 steps, and the file that is then filled two more."""
    for step in range(1, 25):
        with Restless(restless("glibc"), main_thread) as target:
            done = subprocess.run(target.recorder(*SAMPLE, *BRIEFLY), stderr=subprocess.DEVNULL,
                                  env=killing(step, **options))
            assert done.returncode == -signal.SIGKILL
            target.check()
            attaching.attach_whole(target, SAMPLE)
            assert count_gates(target.pid) == 1, step


@pytest.mark.long
def test_a_kill_after_each_patch(storm, start, killing):
    target = ready(start(storm, 1, 100))
    perf_leak("record", "-p", target.pid, *SAMPLE, *BRIEFLY)
    size = Path(f"/proc/{target.pid}/statm").read_text().split()[0]
    left_patched = 0
    for step in range(1, 100):
        status = perf_leak("record", "-p", target.pid, *SAMPLE, *BRIEFLY, env=killing(step),
                           status=None).returncode
        left_patched += changed_code(target.pid) != []
        perf_leak("probe", "--remove")
        assert changed_code(target.pid) == []
        if status == 0:
            break
    assert left_patched >= 16 and Path(f"/proc/{target.pid}/statm").read_text().split()[0] == size
    assert_exact(record_again(start, target))


def record_again(start, target):
    recorder = Recorder(start, "--pid", target.pid, *SIZE)
    books = do_work(target)
    recorder.stop()
    return books


@pytest.mark.long
def test_a_command_outlives_a_kill_during_its_start(storm, killing):
    untouched = parse_books(tracing.output_of(storm, 1, 100, stdin=subprocess.DEVNULL).splitlines())
    for step in range(10, 1000, 5):
        done = subprocess.run([PERF_LEAK, "record", *SAMPLE, "--", storm, "1", "100"], text=True,
                              env=killing(step), stdin=subprocess.DEVNULL, capture_output=True)
        assert parse_books(done.stdout.splitlines()) == untouched
        perf_leak("probe", "--remove")
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and step > 50, "it must be killed all through its start"


@pytest.mark.parametrize("cleaner", ["record", "probe --exe"])
def test_the_next_run_restores_children_too(start, storm, cleaner):
    code = ("import os; print('ready', flush=1); input(); child = os.fork();"
            "child and print(child, flush=1); input()")
    target = ready(start("/usr/bin/python3", "-c", code))
    recorder = Recorder(start, "--pid", target.pid, *SAMPLE)
    print(file=target.stdin, flush=True)
    child = int(target.stdout.readline())
    recorder.process.kill()
    recorder.process.wait()
    assert changed_code(target.pid) == changed_code(child) == [tracing.libc_path()]
    perf_leak(*(["record", "--", "true"] if cleaner == "record" else ["probe", "--exe", storm]))
    assert changed_code(target.pid) == changed_code(child) == []
    os.kill(child, signal.SIGKILL)
    perf_leak("probe", "--remove")


def patched_offsets(pid):
    """In libc: the first changed byte of each patch."""
    [(start, end, _, offset, path)] = [mapping for mapping in attaching.mappings(pid)
                                       if mapping[4] == tracing.libc_path() and "x" in mapping[2]]
    with open(f"/proc/{pid}/mem", "rb") as memory:
        now = os.pread(memory.fileno(), end - start, start)
    before = Path(path).read_bytes()[offset:offset + len(now)]
    changed = [offset + i for i, (a, b) in enumerate(zip(before, now)) if a != b]
    return [place for place, earlier in zip(changed, [0, *changed]) if place - earlier > 12]


@pytest.mark.parametrize("rotation", range(3))
def test_a_handler_that_would_return_into_a_jump(awkward, start, rotation):
    other = awkward("parked")
    recorder = Recorder(start, "--pid", other.pid, *SAMPLE, "-o", "other.data")
    places = [offset + 1 for offset in patched_offsets(other.pid)]
    recorder.stop()
    target = awkward("parked", *places[rotation:], *places[:rotation])
    assert "stays inside" in perf_leak("record", "-p", target.pid, *SAMPLE, status=1).stderr
    assert changed_code(target.pid) == [] and do_work(target)


def test_a_write_under_way_is_not_cut_short(awkward):
    target = awkward("writing")
    perf_leak("record", "-p", target.pid, *SAMPLE, *BRIEFLY)
    assert changed_code(target.pid) == [] and do_work(target)


def test_a_signal_during_the_errand_interrupts_the_borrowed_call(awkward, start, killing):
    target = awkward("alarmed")
    wait_until(lambda: state_of(target.pid) == "S")
    recorder = start(PERF_LEAK, "record", "-p", target.pid, *SAMPLE, *BRIEFLY,
                     env=killing(8, FATAL_SIGNAL=str(int(signal.SIGSTOP))))
    wait_until(lambda: state_of(recorder.pid) == "T")
    target.send_signal(signal.SIGALRM)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait() == 0 and do_work(target)


@pytest.mark.parametrize("name, number", [("memfd_create", 319), ("madvise", 28), ("close", 3)])
def test_a_seccomp_filter_that_would_kill(awkward, name, number):
    assert_refused(awkward("forbidding", number), f"forbids {name}")


def test_a_seccomp_filter_that_would_not(build, start):
    assert_exact(record_attached(start, start(build("awkward.c"), "forbidding", 101), *SIZE)[0])


def test_a_failed_call_leaves_nothing_mapped(awkward):
    assert_refused(awkward("cramped"), "mmap failed")


def test_a_stopped_process_stays_so(storm, start):
    target = ready(start(storm, 1, 100))
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(target.pid) == "T")
    perf_leak("record", "-p", target.pid, *SAMPLE, *BRIEFLY)
    wait_until(lambda: state_of(target.pid) == "T")
    target.send_signal(signal.SIGCONT)
    assert do_work(target)


@pytest.mark.parametrize("second", [SAMPLE, ()], ids=["sampled", "whole"])
@pytest.mark.parametrize("first", [SIZE, ()], ids=["sampled", "whole"])
def test_a_sampler_shares_its_target_with_no_other_recording(storm, start, first, second):
    target = ready(start(storm, 1, 1000))
    recorder = Recorder(start, "--pid", target.pid, *first)
    done = perf_leak("record", "-p", target.pid, *second, *BRIEFLY, "-o", "other", status=None)
    assert (done.returncode, "end that first" in done.stderr) == ((1, True) if first or second
                                                                  else (0, False))
    books = do_work(target)
    recorder.stop()
    assert_exact(books)
    assert changed_code(target.pid) == []


def test_uprobes_at_the_entries_come_and_go(build, start, perf):
    target = ready(start(build("every_call.c"), 2, 500))
    recorder = Recorder(start, "--pid", target.pid, *SIZE)
    with tracing.classic_probes() as events:
        counter = start("perf", "stat", "-e", ",".join(events), "-p", target.pid, "-o", "counts")
        wait_until(lambda: patched_offsets(target.pid) and entry_has_breakpoint(target.pid))
        books = do_work(target)
        counter.send_signal(signal.SIGINT)
        counter.wait()
    recorder.stop()
    assert_exact(books)
    assert changed_code(target.pid) == []


def entry_has_breakpoint(pid):
    base = min(start for start, *_, path in attaching.mappings(pid) if path == tracing.libc_path())
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), 1, base + tracing.libc_offsets()["free"]) == b"\xcc"


def attach_gdb(start, target, *commands):
    options = [word for command in (*commands, r"echo \nset\n") for word in ("-ex", command)]
    debugger = start("gdb", "-nx", "-q", "-p", target.pid, "-iex", "set debuginfod enabled off",
                     *options, stderr=subprocess.STDOUT)
    assert "set\n" in iter(debugger.stdout.readline, "")
    return debugger


@pytest.mark.parametrize("allocator", ["glibc", "libtcmalloc_minimal"])
def test_a_debugger_that_outlasts_the_recording(storm, start, allocator):
    """In a tcmalloc without landing pads, its breakpoint lies on the jump itself."""
    is_on_jump = allocator != "glibc" and "endbr64" not in tracing.output_of(
        "objdump", "-d", "-j", "google_malloc", library(allocator))
    target = ready(start(storm, 1, 20, env={} if allocator == "glibc"
                         else {"LD_PRELOAD": library(allocator)}))
    recorder = Recorder(start, "--pid", target.pid, *SAMPLE)
    debugger = attach_gdb(start, target, "set breakpoint always-inserted on", "break *malloc")
    said = recorder.stop()
    assert "cannot be restored" in said
    assert ("pass the sampler by" in said) == is_on_jump
    debugger.communicate("detach\nquit\n")
    wait_until(lambda: changed_code(target.pid) == [] and tracing.installed_probes() == [])
    assert do_work(target)


@pytest.mark.long
def test_the_code_is_restored_when_strace_has_gone(storm, start):
    target = ready(start(storm, 1, 20))
    recorder = Recorder(start, "--pid", target.pid, *SAMPLE)
    tracer = start("strace", "-o", "/dev/null", "-p", target.pid, stderr=subprocess.PIPE)
    tracer.stderr.readline()
    assert "cannot be restored" in recorder.stop() and changed_code(target.pid) != []
    tracer.terminate()
    wait_until(lambda: changed_code(target.pid) == [] and tracing.installed_probes() == [])
    assert do_work(target)


def test_a_debugger_that_came_first(storm, start):
    target = ready(start(storm, 1, 20))
    tracer = start("strace", "-o", "/dev/null", "-p", target.pid, stderr=subprocess.PIPE)
    tracer.stderr.readline()
    assert_refused(target, "a debugger is attached")


@pytest.mark.stock
def test_no_jump_covers_the_end_of_a_prologue(build, start):
    """There gdb breaks in code from clang."""
    target = ready(start(build("clang_allocator.c", compiler="clang")))
    recorder = Recorder(start, "--pid", target.pid, *SAMPLE)
    debugger = attach_gdb(start, target, "break calloc")
    begin(target)
    printed, _ = debugger.communicate("continue\ndetach\nquit\n")
    assert "Breakpoint 1" in printed.split("Continuing")[1]
    assert parse_books(target.stdout)
    recorder.stop()
    wait_until(lambda: tracing.installed_probes() == [])  # they outlast a debugger


def test_what_is_not_known_to_be_safe_is_refused(build, storm, start):
    Path("note").write_text("go")
    tracing.output_of("objcopy", "--add-section", ".go.buildinfo=note", storm, "gopher")
    assert_refused(ready(start("./gopher", 1, 10)), "written in Go")
    assert_refused(ready(start(build("own_allocator.cc"))), "not a known allocator's")
    debugging = {"LD_PRELOAD": library("libtcmalloc_minimal_debug")}
    assert_refused(ready(start(storm, 1, 10, env=debugging)),
                   "cannot be sampled safely")
    said = perf_leak("record", *SAMPLE, "--force", "--", storm, status=1,
                     env={**os.environ, "GLIBC_TUNABLES": "glibc.cpu.hwcaps=SHSTK"}).stderr
    assert "shadow stack" in said


def test_the_table_does_not_hide_lost_blocks_from_a_scan(awkward, start):
    target = awkward("forbidding", 101)
    recorder = Recorder(start, "--pid", target.pid, *SIZE, "--scan")
    do_work(target)
    recorder.stop()
    assert analyze("perf.data")["findings"][0]["unreachable_blocks"] >= 9


def test_a_programs_own_operator_new_is_left_to_itself(build, start):
    """Where it might have an allocator's quick path inside, its blocks could be missed."""
    flags = "-l:libjemalloc_pic.a", "-Wl,--allow-multiple-definition"
    assert_exact(record_attached(start, start(build("own_new.cc", *flags)), *SIZE)[0])
    os.remove("perf.data")
    assert_refused(ready(start(build("own_new.cc", *flags, "-DCOUNTS_BY_THREAD"))), "where it gets")
