"""`watch` against a program that keeps its own books."""
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.command import PERF_LEAK, analyze, perf_leak, site_in

KIB = 1024
STEPS = 16
# Some kernels add up the totals in /proc/PID/status only every so many pages for each processor.
RSS_SLACK = max(64, 2 * os.cpu_count()) * os.cpu_count() * 4 * KIB
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
RESIDENT = ["heap", "anonymous", "file", "stack"]


def step(target):
    """Returns what the target holds afterwards."""
    print(file=target.stdin, flush=True)
    return int(target.stdout.readline())


class Watcher:
    def __init__(self, start, pid, *options, command=PERF_LEAK, **how):
        self.process = start(command, "watch", "--pid", pid, "--interval", "20ms", *options,
                             stderr=subprocess.PIPE, **how)
        self.legend = self.process.stdout.readline()
        self.rows = []

    def read(self, line=None):
        values = map(float, (line or self.process.stdout.readline()).split())
        self.rows.append(dict(zip(self.legend.split()[1:], values, strict=True)))
        return self.rows[-1]

    def read_until(self, field, least):
        """The row after the first that shows that much: no part of it is from before."""
        for _ in range(500):
            if self.read()[field] >= least:
                return self.read()
        pytest.fail(f"{field} stays at {self.rows[-1][field]}, below {least}")

    def finish(self, number=signal.SIGINT):
        """Returns the closing report."""
        if number:
            self.process.send_signal(number)
        for line in self.process.stdout:
            self.read(line)
        assert self.process.wait(timeout=60) == 0
        return self.process.stderr.read()


def watch_steps(start, target, field, slack, *options, **how):
    """Has the target take its steps, and checks the column against its books after each."""
    step(target)
    held = step(target)
    watcher = Watcher(start, target.pid, *options, **how)
    base = watcher.read()[field] - held
    for _ in range(STEPS):
        held = step(target)
        assert watcher.read_until(field, base + held - slack)[field] <= base + held + slack
    return watcher


def commands_in(report):
    return re.findall(r"^  (.*?)  # ", report, re.MULTILINE)


@pytest.mark.parametrize("kind, field, slack, command", [
    ("heap", "heap", 16 * KIB, "perf-leak hunt --pid {}"),
    ("thread-heap", "heap", 16 * KIB, "perf-leak hunt --pid {}"),
    ("orphaned-heap", "heap", 64 * KIB, "perf-leak hunt --pid {}"),
    ("anonymous", "anonymous", 16 * KIB, "perf-leak hunt --pid {} --probes mmap"),
    ("stack", "stack", 16 * KIB, "gdb -batch -ex 'backtrace 40' -p {}"),
    ("virtual", "virtual", 0, "perf-leak hunt --pid {} --probes mmap"),
    ("mappings", "mappings", 0, "perf-leak hunt --pid {} --probes mmap"),
    ("descriptors", "descriptors", 0, "perf-leak hunt --pid {} --probes fd"),
    ("sockets", "sockets", 0, "perf-leak hunt --pid {} --probes fd"),
    ("threads", "threads", 0, "perf-leak hunt --pid {} --probes mmap"),
])
def test_each_kind_matches_the_books(build, start, kind, field, slack, command):
    target = start(build("accumulate.c"), kind)
    watcher = watch_steps(start, target, field, slack, "--fields", "all")
    report = watcher.finish()
    assert re.search(rf"^  {field} .* \+.*/s  (GROWING|rose)$", report, re.MULTILINE), report
    assert command.format(target.pid) in [c.removeprefix("sudo ") for c in commands_in(report)]
    if field in RESIDENT:
        for other in set(RESIDENT) - {field, "file"}:
            assert abs(watcher.rows[-1][other] - watcher.rows[0][other]) <= 64 * KIB
    last = watcher.rows[-1]
    assert sum(last[part] for part in RESIDENT) == pytest.approx(last["rss"], abs=RSS_SLACK)


def test_arenas_that_have_filled_up_are_still_heap(build, start):
    target = start(build("accumulate.c"), "thread-heap")
    held = max(step(target) for _ in range(800))
    columns = perf_leak("watch", "-p", target.pid, "--fields", "heap", "--duration", "1ms").stdout
    assert held > 3 * 64 * KIB * KIB
    assert int(columns.split()[-1]) == pytest.approx(held, abs=64 * KIB)


def test_a_heap_that_changes_while_it_is_read_counts_once(build, start):
    target = start(build("moving_top.c"))
    held = int(target.stdout.readline())
    watcher = Watcher(start, target.pid, "--interval", "1ms", "--fields", "heap,mappings")
    rows = [watcher.read() for _ in range(1000)]
    assert [row for row in rows if not held <= row["heap"] < held + KIB * KIB] == []
    assert len({row["mappings"] for row in rows}) == 1


def test_shared_pages_count_as_file(build, start):
    target = start(build("accumulate.c"), "file")
    watcher = watch_steps(start, target, "file", RSS_SLACK, "--fields", "file,anon")
    assert watcher.legend == "# file anonymous\n"
    assert watcher.rows[-1]["anonymous"] - watcher.rows[0]["anonymous"] <= 16 * KIB


def test_shared_memory_is_reported_as_such(build, start):
    target = start(build("accumulate.c"), "file")
    watcher = watch_steps(start, target, "shared", RSS_SLACK, "--fields", "all")
    report = watcher.finish()
    assert watcher.legend == ("# time rss heap anonymous file stack swap virtual mappings "
                              "descriptors sockets threads shared\n")
    assert re.search(r"^  shared .* \+.*/s  (GROWING|rose)$", report, re.MULTILINE), report
    assert "--probes mmap  # who maps the shared memory" in report and "files" not in report


def test_it_says_which_descriptors_pile_up(start, tmp_path):
    os.mkdir("spool")
    target = start(sys.executable, "-uc", """if True:
        import os, socket, sys
        kept = []
        for number, _ in enumerate(sys.stdin):
            kept += [socket.socket() for _ in range(5)] + [socket.socket(type=socket.SOCK_DGRAM)]
            kept += [open("a\\x1b[2J", "w") for _ in range(4)]
            kept += [open(f"spool/{number}.{i}", "w") for i in range(3)] + [*os.pipe()]
            print(len(kept))""")
    report = watch_steps(start, target, "descriptors", 0, "--fields", "fds").finish()
    piles = re.findall(r"^ +\+(\d+)  (.*?)(?:, such as [\d.]+)?$", report, re.MULTILINE)
    assert [(int(gain) / STEPS, name) for gain, name in piles] == [
        (5, "TCP socket"), (4, rf"{tmp_path}/a\x1b[2J"), (3, f"files in {tmp_path}/spool/"),
        (2, "pipe"), (1, "UDP socket")]


def test_an_interruption_takes_a_last_reading_of_everything(build, start):
    target = start(build("accumulate.c"), "descriptors")
    step(target)
    first = len(os.listdir(f"/proc/{target.pid}/fd"))
    watcher = Watcher(start, target.pid, "--interval", "1h")
    watcher.read()
    step(target), step(target)
    assert re.search(rf"^  descriptors +{first} +{first + 2} .* rose$", watcher.finish(), re.M)


def test_the_rate_is_the_slope_of_the_columns(build, start):
    target = start(build("accumulate.c"), "heap")
    watcher = watch_steps(start, target, "rss", RSS_SLACK)
    report = watcher.finish(signal.SIGTERM)
    assert watcher.legend == "# time rss\n"
    fit = statistics.linear_regression(*zip(*((row["time"], row["rss"]) for row in watcher.rows)))
    number, unit = re.search(r"^  rss .* \+([\d.]+) (\w+)/s", report, re.MULTILINE).groups()
    scale = {"KiB": KIB, "MiB": KIB * KIB}[unit]
    assert float(number) == pytest.approx(fit.slope / scale, rel=0.02, abs=0.06)
    assert f": {len(watcher.rows)} readings in " in report
    assert re.search(r"^  heap ", report, re.MULTILINE), "what grows is named even if not a column"


def test_an_idle_process_is_level(build, start):
    target = start(build("accumulate.c"), "nothing")
    step(target), step(target)
    done = perf_leak("watch", "--pid", target.pid, "--interval", "1h", "--duration", "100ms",
                     "--fields", "time,descriptors,threads,swap")
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    descriptors = str(len(os.listdir(f"/proc/{target.pid}/fd")))
    assert [row[1:3] for row in rows] == [[descriptors, "1"]] * 2
    assert rows[0][0] == "0.000" and float(rows[1][0]) >= 0.1
    assert re.search(r"^  threads +1 +1 +0/s  level$", done.stderr, re.MULTILINE)
    assert "Nothing kept growing" in done.stderr and commands_in(done.stderr) == []


def test_it_ends_with_the_process_even_unreaped(build, start):
    target = start(build("accumulate.c"), "heap")
    watcher = watch_steps(start, target, "heap", 16 * KIB, "--fields", "heap,rss")
    target.stdin.close()
    report = watcher.finish(None)
    assert f"accumulate ({target.pid}) has ended" in report
    assert "perf-leak hunt --pid PID" in report
    assert min(row["rss"] for row in watcher.rows) > 0
    assert "has ended" in perf_leak("watch", "--pid", target.pid, status=1).stderr
    target.wait()
    assert "no such process" in perf_leak("watch", "--pid", target.pid, status=1).stderr


@pytest.fixture
def public(build):
    """A folder from which anybody can run perf-leak and the target."""
    if os.geteuid() != 0:
        pytest.skip("changing the user needs root; the other tests already run without it")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copy(PERF_LEAK, folder)
        shutil.copy(build("accumulate.c"), folder)
        yield Path(folder)


def test_ones_own_process_needs_no_root(public, start):
    target = start(public / "accumulate", "heap", **NOBODY)
    watcher = watch_steps(start, target, "heap", 16 * KIB, "--fields", "all",
                          command=public / "perf-leak", **NOBODY)
    assert commands_in(watcher.finish())[0] == f"sudo perf-leak hunt --pid {target.pid}"


def test_of_another_users_process_only_the_totals_show(public, start):
    target = start(public / "accumulate", "heap")
    how = {"command": public / "perf-leak", **NOBODY}
    report = watch_steps(start, target, "rss", RSS_SLACK, **how).finish()
    assert "Only its owner or root" in report
    assert f"sudo perf-leak hunt --pid {target.pid}" in commands_in(report)

    refused = Watcher(start, target.pid, "--fields", "time,heap", **how)
    assert (refused.legend, refused.process.wait()) == ("", 1)
    assert "no permission to read `heap`" in refused.process.stderr.read()


def test_a_thread_is_not_taken_for_its_process(build, start):
    target = start(build("accumulate.c"), "threads")
    step(target)
    [thread] = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    said = perf_leak("watch", "-p", thread, status=1).stderr
    assert f"{thread} is a thread; give the id of its process, {target.pid}" in said


def test_a_hostile_name_stays_text(build, start, tmp_path):
    program = tmp_path / os.fsdecode(b"a\x1b[2J\xff\nb")
    program.symlink_to(build("accumulate.c"))
    target = start(program, "nothing")
    step(target)
    report = perf_leak("watch", "--pid", target.pid, "--duration", "1ms").stderr
    assert report.startswith(rf"a\x1b[2J\xff\x0ab ({target.pid})")


@pytest.mark.stock
def test_feedgnuplot_plots_the_stream(build, start):
    target = start(build("accumulate.c"), "nothing")
    step(target)
    columns = perf_leak("watch", "-p", target.pid, "--interval", "20ms", "--duration", "0.1").stdout
    script = subprocess.run(["feedgnuplot", "--domain", "--lines", "--dump", "--exit"],
                            input=columns, capture_output=True, text=True, check=True).stdout
    assert " ".join(columns.split()[3:]) in " ".join(script.split())


@pytest.mark.parametrize("options, message", [
    ([], "--pid"),
    (["1"], "--pid"),
    (["--pid", "1", "--interval", "0"], "at least 1ms"),
    (["--pid", "1", "--duration", "soon"], "needs a time"),
    (["--pid", "1", "--fields", "time,rs"], "no field `rs`"),
    (["--pid", "1", "--fields", ""], "no field ``"),
    (["--pid", "1", "--fields", "fds,descriptors"], "twice"),
])
def test_wrong_usage(options, message):
    assert message in perf_leak("watch", *options, status=2).stderr


@pytest.mark.parametrize("kind, field, slack", [
    ("heap", "heap", 16 * KIB), ("mappings", "mappings", 0), ("descriptors", "descriptors", 0),
    ("sockets", "sockets", 0), ("threads", "threads", 0),
])
def test_the_advice_finds_the_culprit(uprobes, build, start, kind, field, slack):
    target = start(build("accumulate.c"), kind)
    report = watch_steps(start, target, field, slack, "--fields", "all").finish()
    recorder = start(PERF_LEAK, *commands_in(report)[0].split()[1:], "--keep", "perf.data",
                     stderr=subprocess.PIPE)
    assert any("hunting" in line for line in recorder.stderr)
    for _ in range(5):
        step(target)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=60) == 0
    assert site_in(analyze("perf.data"), "take")["blocks"] == 5 * (256 if kind == "heap" else 1)
