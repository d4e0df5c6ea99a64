"""Python's frames in traced stacks, and hunts that end at a variable, a class and a line."""
import json
import re
import sys
from pathlib import Path

import pytest

from support.command import DATA, analyze, balanced, cause, functions, perf_leak
from support.pythons import (PROGRAMS, line_with, needs_module, on_each_python, python_frames,
                             with_extension)
from support.recording import Recorder, do_work, ready, wait_until
from support.scan_reports import knows_sleeping_threads
from support.servers import NUMBERED_CLIENT
from support.tracing import IS_ARM64, output_of

pytestmark = [pytest.mark.usefixtures("uprobes"),
              pytest.mark.skipif(not knows_sleeping_threads(), reason="the kernel has no BTF")]
needs_watchpoints = pytest.mark.skipif(IS_ARM64, reason="watchpoints are used only on x86-64")

HUNTS = DATA / "programs/hunts"
TURNS = 100


@pytest.fixture
def record_lines(build, start):
    def record(python, *options):
        target = ready(start(python, PROGRAMS / "lines.py", env=with_extension(build, python)))
        recorder = Recorder(start, "--pid", target.pid, *options)
        do_work(target)
        return recorder.stop()

    return record


def lost_sites(report):
    return [site for site in report["leaks_by_backtrace"] if "lose_block" in functions(site)]


@on_each_python
def test_each_thread_has_its_own_lines_without_the_gil(record_lines, python):
    record_lines(python)
    counts = {}
    for site in lost_sites(analyze("perf.data")):
        (function, file, line), *callers = python_frames(site["frames"])
        if function != "in_passing_code":  # else the passing code had gone, and is left out
            assert site["smallest"] == site["largest"] == 10000 + line
        function = "in_passing_code" if file == "passing" else function
        counts[function] = counts.get(function, 0) + site["blocks"]
        assert ("repeat", "lines.py", line_with(PROGRAMS / "lines.py", "  function()")) in callers
        if function == "inner":
            order = ["lose_block", "lose_without_gil", "inner", "call_back", "through_c", "repeat"]
            assert [name for name in functions(site) if name in order] == order
    assert counts == dict.fromkeys(["plain", "inner", "produce", "größe", "in_passing_code"], TURNS)


def test_they_are_in_every_format_and_need_no_files(record_lines, perf):
    record_lines("/usr/bin/python3")
    line = line_with(PROGRAMS / "lines.py", "def plain") + 1
    Path("empty").mkdir()
    Path("script.txt").write_text(output_of("perf", "script", "-i", "perf.data", "-F", "+dso"))
    for trace in ["perf.data", "--symfs", "empty"], ["script.txt"]:
        assert {python_frames(site["frames"])[0] for site in analyze(*trace)["leaks_by_backtrace"]
                if site["smallest"] == 10000 + line} == {("plain", "lines.py", line)}
    for options in ["--by", "backtrace"], ["--format", "folded"], ["--format", "html"]:
        assert f"lines.py:{line}" in perf_leak("analyze", "perf.data", *options).stdout


def test_a_command_gets_them_once_its_interpreter_runs(start):
    Path("job.py").write_text("import os, select\nkept = []\n"
                              "while not select.select([0], [], [], 0.01)[0]:\n"
                              "    kept.append(bytearray(30000))\nos._exit(0)\n")
    recorder = Recorder(start, "--", "/usr/bin/python3", "job.py")
    wait_until(Path("perf.data").exists)
    wait_until(lambda: re.search(rb"4:<module>:[^\0]*job.py", Path("perf.data").read_bytes()))
    recorder.process.stdin.close()
    recorder.wait()
    stacks = [python_frames(site["frames"]) for site in analyze("perf.data")["leaks_by_backtrace"]
              if site["largest"] == 30001]
    assert [frames for frames in stacks if frames] == [[("<module>", "job.py", 4)]]


def test_without_bpf_the_stacks_are_native_and_it_says_so(record_lines, without):
    without("bpf")
    assert "the stacks have no Python frames" in record_lines("/usr/bin/python3")
    sites = lost_sites(analyze("perf.data"))
    assert sum(site["blocks"] for site in sites) == 5 * TURNS
    assert not any(python_frames(site["frames"]) for site in sites)


def hunt(process, *options):
    return balanced(json.loads(perf_leak("hunt", "--pid", process.pid, "--format=json",
                                         "--max-pause=1m", *options).stdout))


def assert_leak(report, kind, name, objects, program, line):
    assert cause(report) == ("leak", kind, name)
    found = report["conclusion"]["objects"]
    assert found["type"] == objects
    assert [frame[2] for frame in python_frames(found["backtrace"])
            if frame[1] == program.name][:1] == [line], report["warnings"]
    assert f"{program.name}:{line}." in report["answer"]


def has_grown_by(process, bytes_more):
    def resident():
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096

    wchan = Path(f"/proc/{process.pid}/wchan")
    wait_until(lambda: re.search("sleep|poll|select", wchan.read_text()))
    first = resident()
    wait_until(lambda: resident() > first + bytes_more)


@on_each_python
@pytest.mark.parametrize("program, module, holder, objects, line", [
    pytest.param(HUNTS / "small_objects.py", "time", "__main__.seen", "Request", 13,
                 marks=needs_watchpoints),
    pytest.param(PROGRAMS / "dicts.py", "time", "__main__.EVENTS", "dict", 9,
                 marks=needs_watchpoints),
    pytest.param(PROGRAMS / "turnover.py", "asyncio", "__main__.fill.<locals>.table", "Row", 17,
                 marks=[needs_watchpoints, pytest.mark.long]),
    pytest.param(HUNTS / "method_cache.py", "numpy", "__main__.Sweep.peak", "Sweep", 13,
                 marks=pytest.mark.stock),
    pytest.param(HUNTS / "tls_contexts.py", "ssl", "__main__.Client.all", "Client", 13,
                 marks=pytest.mark.stock)], ids=lambda value: getattr(value, "stem", ""))
def test_a_hunt_names_variable_class_and_line(start, python, program, module, holder, objects,
                                              line):
    needs_module(python, module)
    process = start(python, program)
    has_grown_by(process, 1 << 19)
    report = hunt(process, "--duration=4s", "--keep=kept.data")
    assert_leak(report, "held", holder, objects, program, line)
    assert analyze("kept.data")["conclusion"]["objects"] == report["conclusion"]["objects"]


@on_each_python
@needs_watchpoints
def test_and_the_line_whose_objects_c_loses(build, start, python):
    program = PROGRAMS / "losses.py"
    process = ready(start(python, program, env=with_extension(build, python)))
    print(file=process.stdin, flush=True)
    report = hunt(process, "--duration=3s")
    assert_leak(report, "lost", "Blob", "Blob", program, line_with(program, "lost here"))
    assert "Py_DECREF" in report["conclusion"]["next"]


SERVERS = {
    "web.py": ("gunicorn", "web.SESSIONS", ["-m", "gunicorn", "-w", "2", "-b", "unix:socket",
                                            "--pythonpath", PROGRAMS, "web:app"]),
    "echo.py": ("asyncio", "__main__.main.<locals>.server.history",
                [PROGRAMS / "echo.py", "socket"]),
}


@on_each_python
@pytest.mark.stock
@pytest.mark.parametrize("leaks", [pytest.param(True, marks=needs_watchpoints), False])
@pytest.mark.parametrize("name", SERVERS)
def test_a_server_under_load(start, request, python, name, leaks):
    module, holder, arguments = SERVERS[name]
    needs_module(python, module)
    server = start(python, "-B", *arguments, env={"LEAK": "1" * leaks})
    request.addfinalizer(lambda: (server.terminate(), server.wait()))
    wait_until(Path("socket").exists)
    ready(start(sys.executable, "-c", NUMBERED_CLIENT, "socket"))
    report = hunt(server, "--tree", "--duration=10s")
    if leaks:
        assert_leak(report, "held", holder, "Visit", PROGRAMS / name,
                    line_with(PROGRAMS / name, "kept here"))
    else:
        assert report["conclusion"]["state"] == "steady", report["answer"]
