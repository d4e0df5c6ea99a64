"""However a recording ends, the target runs on, the file is valid and no probes are left.

The `uprobes` fixture checks the last of these after every test.
"""
import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import tracing
from support.command import PERF_LEAK, analyze, functions, perf_leak, site_in, unfreed_by_size
from support.recording import (
    Recorder,
    assert_exact,
    assert_running,
    begin,
    do_work,
    own_sizes,
    ready,
    record_attached,
    state_of,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("uprobes")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_ends_it_in_good_order(storm, start, how):
    target = ready(start(storm, 2, 2000, stderr=subprocess.PIPE))
    recorder = Recorder(start, "--pid", target.pid)
    books = do_work(target)
    assert recorder.stop(how).splitlines()[-1].endswith("perf-leak analyze perf.data")
    assert recorder.process.stdout.read() == ""
    assert_exact(books)
    assert target.communicate("\n") == ("", "") and target.returncode == 0


def test_the_targets_exit_ends_it(storm, start):
    target = ready(start(storm, 2, 2000))
    recorder = Recorder(start, "--pid", target.pid)
    books = do_work(target)
    target.stdin.close()
    assert "warning: the kernel" not in recorder.wait()
    assert_exact(books)


@pytest.mark.parametrize("how, words", [
    (signal.SIGKILL, "was killed by signal 9"), (signal.SIGSEGV, "was killed by signal 11"),
    (None, "exited with status 3"),
])
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_target_that_dies_is_not_called_idle(build, start, how, words, is_busy):
    target = ready(start(build("requests.c"), "threads", 5 * is_busy, 0))
    recorder = Recorder(start, "--pid", target.pid)
    do_work(target)
    target.send_signal(how) if how else target.stdin.close()
    said = recorder.wait()
    assert f"process {target.pid} {words}" in said and "idle" not in said
    done = perf_leak("analyze", "perf.data", status=0 if is_busy else 1)
    assert f"The process {words}" in done.stdout + done.stderr and "idle" not in done.stderr


def test_a_duration_ends_it(endless):
    said = perf_leak("record", "--pid", endless.pid, "--duration", "1.5s").stderr
    report = analyze("perf.data")
    assert report["trace"]["duration"] == pytest.approx(1.5, abs=0.001)
    assert report["totals"]["missed_frees"] == 0
    assert "during the recording" not in said + str(report["notes"])
    assert_running(endless)


def test_a_target_that_spends_its_time_in_probes_is_warned_of(endless, storm, start):
    assert "slow the target" in perf_leak("record", "--pid", endless.pid, "--duration", 2).stderr
    calm = ready(start(storm, 1, 100))
    recorder = Recorder(start, "--pid", calm.pid, "--duration", 1.2)
    do_work(calm)
    assert "slow the target" not in recorder.wait()


def test_so_is_one_whose_worker_gets_little_of_a_crowded_cpu(storm, start):
    on_one_cpu = "taskset", "--cpu-list", min(os.sched_getaffinity(0))
    target = ready(start(*on_one_cpu, storm, 1, 0))
    begin(target)
    for _ in range(6):
        start(*on_one_cpu, "sh", "-c", "while :; do :; done")
    assert "slow the target" in perf_leak("record", "--pid", target.pid, "--duration", 2).stderr


def test_so_is_one_that_runs_between_the_kernels_ticks(build, start):
    target = ready(start(build("between_ticks.c")))
    assert "slow the target" in perf_leak("record", "--pid", target.pid, "--duration", 2).stderr


@pytest.mark.parametrize(
    "script, words", [("exit 7", "exited with status 7"), ("kill -SEGV $$", "killed by signal 11")]
)
def test_how_the_command_ended_is_said_but_not_passed_on(script, words):
    assert words in perf_leak("record", "--", "sh", "-c", script).stderr


def test_the_command_inherits_nothing_of_the_recorder():
    look = [
        "sh",
        "-c",
        "ulimit -n; nice; chrt -p $$ | cut -d: -f2; ls /proc/$$/fd;"
        "grep -E 'Sig(Blk|Ign)' /proc/self/status",
    ]
    alone = subprocess.run(look, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout
    assert perf_leak("record", "--", *look).stdout == alone


def test_a_reader_that_goes_away_ends_it(endless, start):
    recorder = Recorder(start, "--pid", endless.pid, "-o", "-")
    recorder.process.stdout.close()
    assert "pipe" not in recorder.wait()
    assert_running(endless)


def test_after_sigkill_the_file_is_whole_and_the_next_run_sweeps(storm, start):
    target = ready(start(storm, 2, 2000))
    recorder = Recorder(start, "--pid", target.pid)
    books = do_work(target)
    wait_until(lambda: perf_leak("analyze", status=None).returncode == 0
               and own_sizes(unfreed_by_size(analyze("perf.data"))) == own_sizes(books))
    recorder.process.kill()
    recorder.process.wait()
    assert_running(target)
    assert_exact(books)
    assert tracing.installed_probes() != []
    perf_leak("record", "--", "date")
    assert tracing.installed_probes() == []


def test_sigkill_while_the_target_is_held_lets_it_go(build, start):
    target = ready(start(build("births.c")))
    recorder = start(PERF_LEAK, "record", "--pid", target.pid, stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + 60
    while state_of(target.pid) != "t" and time.monotonic() < deadline:
        pass
    recorder.kill()
    recorder.wait()
    assert time.monotonic() < deadline, "the target was never held"
    assert do_work(target)
    perf_leak("probe", "--remove")


def test_a_quiet_target_is_never_interrupted(start):
    """Stopping a process, however briefly, makes a long timed epoll_wait fail with EINTR."""
    code = (
        "import ctypes; c = ctypes.CDLL(None); e = c.epoll_create1(0); print('ready', flush=1);"
        "c.epoll_wait(e, ctypes.create_string_buffer(16), 1, 3_600_000)"
    )
    target = ready(start("/usr/bin/python3", "-c", code))
    perf_leak("record", "--pid", target.pid, "--duration", "100ms")
    assert_running(target)


def test_two_recordings_at_once(storm, start):
    shared, other = ready(start(storm, 1, 3000)), ready(start(storm, 1, 7000))
    first = Recorder(start, "--pid", shared.pid, "-o", "first.data")
    second = Recorder(start, "--pid", shared.pid, "-o", "second.data")
    third = Recorder(start, "--pid", other.pid, "-o", "third.data")
    perf_leak("probe", "--remove")
    books = do_work(shared)
    first.stop()
    second.stop()
    other_books = do_work(other)
    third.stop()
    assert_exact(books, "first.data")
    assert_exact(books, "second.data")
    assert_exact(other_books, "third.data")


def test_a_bystander_gets_no_breakpoints(storm, start):
    def start_of_malloc(pid):
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        base = next(int(line.split("-")[0], 16) for line in maps if "libc.so" in line)
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            memory.seek(base + tracing.libc_offsets()["malloc"])
            return memory.read(32)

    target, bystander = ready(start(storm, 1, 1)), ready(start(storm, 1, 1))
    original = start_of_malloc(target.pid)
    recorder = Recorder(start, "--pid", target.pid)
    assert start_of_malloc(target.pid) != original
    assert start_of_malloc(bystander.pid) == original
    recorder.stop()
    assert start_of_malloc(target.pid) == original


def test_a_terminal_shows_live_figures(endless, start):
    ours, theirs = pty.openpty()
    recorder = start(PERF_LEAK, "record", "--pid", endless.pid, "--duration", "1.2", stderr=theirs)
    assert recorder.wait(60) == 0
    shown = os.read(ours, 65536).decode()
    assert " events  " in shown and "/s  0 lost" in shown


@pytest.fixture
def small_root(storm):
    """A folder with the program and its libraries."""
    root = Path("root").resolve()
    for library in tracing.output_of("ldd", storm).split():
        if library.startswith("/"):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    shutil.copy(storm, root / "server")
    return root


def test_a_container_that_is_gone_by_the_time_of_analysis(small_root, start):
    script = (
        f"mount -t tmpfs none {small_root}.in; cp -r {small_root}/* {small_root}.in;"
        f"cd {small_root}.in; mkdir old; pivot_root . old; exec /server 2 2000"
    )
    Path(f"{small_root}.in").mkdir()
    outside = ready(
        start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", script)
    )
    pid = Path(f"/proc/{outside.pid}/task/{outside.pid}/children").read_text().strip()
    recorder = Recorder(start, "--pid", pid)
    books = do_work(outside)
    outside.stdin.close()
    recorder.wait()
    outside.wait()
    shutil.rmtree(small_root)

    site = site_in(assert_exact(books), "descend")
    assert site["complete"] and site["frames"][0]["module"] == "/server"
    assert site["frames"][0]["file"].endswith("storm.c")


def test_a_libc_that_was_replaced_in_an_awkward_folder(storm, start):
    folder = Path("odd folder #1 $(touch oops)").resolve()
    folder.mkdir()
    shutil.copy(tracing.libc_path(), folder / "libc.so.6")
    shutil.copy(storm, folder / "server")
    target = start(folder / "server", 2, 2000, env={"LD_LIBRARY_PATH": str(folder)})
    wait_until(
        lambda: "odd folder #1 $(touch oops)/libc" in Path(f"/proc/{target.pid}/maps").read_text()
    )
    for name in "libc.so.6", "server":
        (folder / name).unlink()
        (folder / name).write_text("an upgrade")

    books, _ = record_attached(start, target)
    site = site_in(assert_exact(books), "descend")
    assert site["complete"] and "work" in functions(site)
