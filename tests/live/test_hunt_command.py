"""`hunt` on programs with known answers, and where it can do only a part of its work."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx

from support.command import PERF_LEAK, analyze, balanced, cause, perf_leak
from support.recording import (assert_running, count_events, count_sleeps, is_reading_its_input,
                               ready, state_of, wait_until, wait_until_at_work)
from support.servers import open_folder
from support.skips import need_leaking_jq
from support.tracing import installed_probes, output_of

pytestmark = pytest.mark.usefixtures("uprobes")
# A target is busy only while it gets a CPU, whatever else the machine has to do.
FIRST_IN_LINE = "nice", "-n", "-20"
# strace would stop the target at each return probe, which pulls an operation's steps apart.
IDLE_DEBUGGER = """
import ctypes, os, sys
PTRACE_SEIZE = 0x4206
assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, int(sys.argv[1]), None, None) == 0
print("ready", flush=True)
os.wait()  # its parent cannot reap it before this
"""


def hunt(*arguments, **options):
    return balanced(json.loads(perf_leak("hunt", "--format=json", *arguments, **options).stdout))


def wait_for_workers(prefork):
    children = Path(f"/proc/{prefork.pid}/task/{prefork.pid}/children")
    wait_until(lambda: len(children.read_text().split()) == 4)
    for pid in children.read_text().split():
        wait_until_at_work(SimpleNamespace(pid=pid))


def leaks(report):
    return [finding for finding in report["findings"] if finding["verdict"] == "leak"]


@pytest.fixture
def settled(build, start):
    def start_and_wait(source, *arguments, **options):
        process = start(build(f"hunts/{source}", "-O1"), *arguments, **options)
        wait_until_at_work(process)
        return process
    return start_and_wait


def test_what_it_cost_before_we_came(build, start):
    target = start(build("hunts/leaked_before_attach.c", "-O1"))
    wait_until(lambda: int(Path(f"/proc/{target.pid}/statm").read_text().split()[1]) > 128000
               and state_of(target.pid) == "S")
    lines = perf_leak("hunt", "--pid", target.pid, "--max-pause", "1m").stdout.splitlines()
    assert re.search(r"leaks .*: it loses what load_plugin\(\) allocates", lines[0])
    assert re.search(r"and 5\d\d\.\d MiB so far", lines[1]) and len(lines) <= 40
    assert re.search(r"#1  leak .*\n +in load_plugin: .*\n +lost: .*; 5\d\d\.\d MiB like these",
                     "\n".join(lines))
    assert os.listdir() == [], "no file is left, not even in the build-id cache"


def test_a_lost_leak_ends_it_soon_and_the_kept_trace_gives_the_same_report(settled):
    target = settled("cycle_and_map.cc")
    report = hunt("--pid", target.pid, "--keep", "kept.data")
    assert report["window"]["to"] < 20
    lost, held = leaks(report)
    assert lost["unreachable_bytes"] == approx(lost["bytes"], rel=0.05)
    assert held["holder"] == "audit_log"
    rows = {row["finding"]: row["kind"] for row in report["account"]["rows"]}
    assert (rows[lost["id"]], rows[held["id"]]) == ("lost", "held")
    assert report["scan"]["growth"]["unreachable_bytes_per_second"] > 0
    assert analyze("kept.data") == report


@pytest.mark.long
def test_a_suppressed_leak_neither_ends_it_nor_fails_it(settled):
    Path("rules").write_text("leak:open_session\n")
    report = hunt("--pid", settled("cycle_and_map.cc").pid, "--suppressions", "rules",
                  "--fail-on", "unreachable")
    assert report["window"]["to"] >= 30 and report["totals"]["suppressed_blocks"] > 0
    assert [leak["holder"] for leak in leaks(report)] == ["audit_log"]


def test_growth_between_the_scans_may_be_what_is_suppressed(settled):
    Path("rules").write_text("leak:lose\n")
    report = hunt("--pid", settled("ring_beside_leak.c").pid, "--duration", "3s",
                  "--suppressions", "rules", "--fail-on", "leak,unreachable")
    assert cause(report)[:2] == ("undecided", "lost")


def test_bad_suppressions_stop_it_before_the_command_runs():
    said = perf_leak("hunt", "--suppressions", "absent", "--", "touch", "ran", status=1).stderr
    assert "absent" in said and os.listdir() == []


def test_the_scans_settle_that_a_ring_only_replaces(settled):
    report = hunt("--pid", settled("ring_beside_leak.c").pid, "--duration", "3s")
    assert [finding["name"] for finding in leaks(report)] == ["lose"]
    assert {(finding["verdict"], finding["reason"], finding["holder"])
            for finding in report["findings"][1:]} == {("bounded", "level-between-scans", "ring")}


@pytest.mark.long
def test_the_scans_settle_fragmentation(settled):
    report = hunt("--pid", settled("fragmentation.c").pid, "--duration", "5s")
    assert cause(report) == ("growth", "free", "glibc")


@pytest.mark.parametrize("kind", ["ring", "list"])
@pytest.mark.long
@pytest.mark.alone
def test_a_busy_target_is_traced_briefly_and_judged_by_the_scans(build, start, kind):
    target = ready(start(*FIRST_IN_LINE, build("hunts/busy_cache.c", "-O1"), kind))
    report = hunt("--pid", target.pid, "--duration", "15s", "--max-pause", "1m")
    assert report["window"]["to"] < 8 and report["scan"]["growth"]["interval"] >= 14
    assert any(re.search(r"slower while traced, so tracing stopped after .* leaned on the scans",
                         note) for note in report["notes"])
    assert [(finding["name"], finding["holder"]) for finding in leaks(report)] == (
        [("keep_in_list", "kept")] if kind == "list" else [])
    assert cause(report)[0] == ("leak" if kind == "list" else "steady")


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.parametrize("duration, is_cut_short", [("1.9s", True), ("1s", False)])
def test_it_is_seen_at_its_own_pace_although_the_duration_is_over(build, start, duration,
                                                                  is_cut_short):
    target = ready(start(*FIRST_IN_LINE, build("hunts/busy_cache.c", "-O1"), "list"))
    report = hunt("--pid", target.pid, "--duration", duration, "--max-pause=1m")
    assert report["scan"]["growth"]["interval"] > report["window"]["to"] + 1
    assert any("leaned on the scans" in note for note in report["notes"]) == is_cut_short
    assert cause(report) == ("leak", "held", "kept")


@pytest.mark.parametrize("option", ["--keep-tracing", "--force"])
@pytest.mark.long
def test_a_busy_target_is_traced_to_the_end_if_asked(build, start, option):
    target = ready(start(*FIRST_IN_LINE, build("hunts/busy_cache.c", "-O1"), "ring"))
    report = hunt("--pid", target.pid, "--duration", "5s", option)
    assert report["window"]["to"] > 4.5
    assert not any("tracing stopped" in note for note in report["notes"])


@pytest.mark.long
@pytest.mark.alone
def test_a_leak_is_not_acquitted_because_its_load_stops(build, start):
    target = ready(start(*FIRST_IN_LINE, build("hunts/busy_cache.c", "-O1"), "list"))
    hunter = start(PERF_LEAK, "hunt", "--pid", target.pid, "--duration=20s", stderr=subprocess.PIPE)
    assert "hunting in process" in hunter.stderr.readline()
    wait_until(lambda: count_events(hunter) == 0)
    target.send_signal(signal.SIGSTOP)
    text, said = hunter.communicate(timeout=200)
    assert " leaks " in text.splitlines()[0] and "work died down" in said


@pytest.mark.long
def test_starting_threads_is_a_cost_too(build, start):
    target = ready(start(*FIRST_IN_LINE, build("crowd.c"), 1, 1))
    target.stdin.write("no leak\n" * 5000)
    target.stdin.flush()
    said = perf_leak("record", "--pid", target.pid, "--duration", "3s").stderr
    assert re.search(r"slower while traced, as it starts many threads or processes", said)


def test_ctrl_c_gives_the_report_so_far(build, start, settled):
    target = settled("many_stacks.c")
    hunter = start(PERF_LEAK, "hunt", "--pid", target.pid, "--duration=1h", stderr=subprocess.PIPE)
    assert "hunting in process" in hunter.stderr.readline()
    enough = count_sleeps(target) + 200
    wait_until(lambda: count_sleeps(target) > enough)
    hunter.send_signal(signal.SIGINT)
    assert ") leaks " in hunter.communicate(timeout=60)[0] and hunter.returncode == 0
    assert_running(target)


def test_no_memory_is_shown_or_kept_unless_asked_for(build, start):
    need_leaking_jq()
    target = start("jq", "--unbuffered", 'ltrimstr("x")')

    def hunt_while_it_leaks(*options):
        hunter = start(PERF_LEAK, "hunt", "--pid", target.pid, "--format=json", "--duration=1h",
                       *options, stderr=subprocess.PIPE)
        assert "hunting in process" in hunter.stderr.readline()
        for _ in range(500):
            print(1, file=target.stdin, flush=True)
            target.stdout.readline()
        hunter.send_signal(signal.SIGINT)
        return hunter.communicate(timeout=100)[0]

    secret = "requires string inputs"
    wait_until(lambda: is_reading_its_input(target))
    assert secret not in hunt_while_it_leaks()
    assert secret in hunt_while_it_leaks("--contents", "--keep", "kept.data")
    assert secret.encode() not in Path("kept.data").read_bytes()


def test_a_heap_that_is_too_large_for_the_pause_is_still_traced(settled):
    options = "--pid", settled("fragmentation.c").pid, "--duration", "1s", "--max-pause", "1ms"
    scan = hunt(*options)["scan"]
    assert (scan["snapshot"], scan["pause"]) == ("none", 0) and scan["holders"]
    report = hunt(*options, "--snapshot", "pause")
    assert report["scan"] is None and report["totals"]["allocations"] > 0
    assert re.search(r"was not scanned: .*--max-pause allows", " ".join(report["notes"]))


@pytest.mark.long
def test_without_ptrace_it_is_still_traced(settled, start):
    target = settled("cycle_and_map.cc")
    debugger = ready(start(sys.executable, "-c", IDLE_DEBUGGER, target.pid))
    report = hunt("--pid", target.pid, "--duration", "2s")
    debugger.kill()
    wait_until(lambda: installed_probes() == [])  # they outlast a debugger
    assert len(leaks(report)) == 2 and "as under a debugger" in " ".join(report["warnings"])
    assert report["scan"]["snapshot"] == "none"


@pytest.mark.parametrize("lets_go, way", [(True, "auto"), (False, "auto"), (False, "pause")],
                         ids=["at once", "after the retries", "with no other way"])
@pytest.mark.long
def test_a_first_scan_that_fails_acquits_nobody(settled, start, lets_go, way):
    target = settled("drops_old_queue.c")
    debugger = ready(start(sys.executable, "-c", IDLE_DEBUGGER, target.pid))
    hunter = start("strace", "-qq", "-f", "-e", "trace=poll", "-o", "waits", PERF_LEAK, "hunt",
                   "--pid", target.pid, "--duration=1s", "--snapshot", way, stderr=subprocess.PIPE,
                   env={"ASAN_OPTIONS": "detect_leaks=0"})
    if lets_go:
        wait_until(lambda: Path("waits").exists() and ", 1, 250" in Path("waits").read_text())
    else:
        assert "is attached to process" in hunter.stderr.readline()
    debugger.kill()
    answer = " ".join(hunter.communicate(timeout=100)[0].split())
    wait_until(lambda: installed_probes() == [])
    assert "is steady" not in answer
    assert (") leaks " in answer) == lets_go
    # A scan of the running process finds what is lost so far, unless the queue moves as it reads.
    suspicion = re.search(r"may leak ([\d.]+) KiB/s: it loses", answer)
    assert ("not all of it was seen" in answer or bool(suspicion)) != lets_go
    assert not suspicion or (way == "auto" and float(suspicion[1]) == approx(95, rel=0.25))
    assert ("was not scanned: at the start" in answer) == (way == "pause")


@pytest.mark.parametrize("tcache", ["true", "false"])
def test_workers_on_jemalloc_are_proven_to_leak(build, start, tcache):
    target = start(build("hunts/prefork.c", "-O1", "-ljemalloc"),
                   env={"MALLOC_CONF": f"tcache:{tcache}"})
    wait_for_workers(target)
    report = hunt("--pid", target.pid)
    [finding] = leaks(report)
    # Each of the four has one in `sink`, and may have another in hand. The first ones that are
    # scanned go on allocating until the last is.
    assert finding["unreachable_blocks"] >= finding["scanned_blocks"] - 8 > 0.9 * finding["blocks"]
    assert report["window"]["to"] < 20
    assert finding["older_bytes"] > 0 and not report["scan"]["traced_only"]


def test_without_uprobes_the_scans_give_the_answer(build, start):
    with open_folder() as folder:
        for program in PERF_LEAK, build("hunts/prefork.c", "-O1"):
            shutil.copy(program, folder)
        as_nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
        target = start(*as_nobody, folder / "prefork")
        wait_for_workers(target)
        command = (*as_nobody, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace",
                   folder / "perf-leak", "hunt", "--pid", str(target.pid), "--fail-on", "leak")
        text, report = (
            subprocess.run([*command, *more], capture_output=True, text=True, cwd=folder)
            for more in ([], ["--format=json"]))
    assert text.returncode == 3
    assert "there is no trace, so no stacks: probes need root" in text.stderr
    assert re.match(r"prefork \(\d+, 5 processes\) leaks .*: it loses ", text.stdout)
    report = json.loads(report.stdout)
    assert report["trace"] is None and report["scan"]["losses"][0]["bytes_per_second"] > 0


def test_under_sudo_the_files_are_the_users(settled):
    with open_folder() as folder:
        shutil.chown(folder, 65534)
        perf_leak("hunt", "--pid", settled("many_stacks.c").pid, "--duration", "0.3s", "--keep",
                  folder / "trace", "-o", folder / "report",
                  env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65533",
                       "PERF_BUILDID_DIR": str(folder / "cache")})
        made = list(folder.rglob("*"))
        assert {"trace", "report", "elf"} <= {path.name for path in made}
        assert {(path.lstat().st_uid, path.lstat().st_gid) for path in made} == {(65534, 65533)}


def test_a_program_that_was_deleted_keeps_its_names(build, start):
    target = start(shutil.copy(build("hunts/prefork.c", "-O1"), "./gone"))
    os.unlink("gone")
    wait_for_workers(target)
    assert leaks(hunt("--pid", target.pid, "--duration", "1s"))[0]["name"] == "serve"


def test_a_command_is_hunted_to_its_end_and_keeps_off_the_report(build):
    done = perf_leak("hunt", "--format=json", "--fail-on=unreachable", "--", build("crowd.c"), 1, 1,
                     stdin="\n", status=3)
    assert "ready" in done.stderr and "the command exited with status 0" in done.stderr
    assert json.loads(done.stdout)["findings"][0]["unreachable_blocks"] == approx(1000, abs=5)


@pytest.mark.long
def test_a_script_is_not_abandoned_when_its_child_leaks(build):
    script = f"timeout 4 {build('hunts/cycle_and_map.cc', '-O1')}; exit 7"
    assert "the command exited with status 7" in perf_leak("hunt", "--", "sh", "-c", script).stderr


@pytest.mark.stock
def test_the_live_view_survives_a_resize_and_leaves_only_the_report(settled):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")

    def tmux(*arguments):
        return output_of("tmux", "-S", "socket", "-f", "/dev/null", *arguments)

    def screen():
        return tmux("capture-pane", "-p", "-J", "-S", "-")

    target = settled("cycle_and_map.cc")
    tmux("new-session", "-d", "-x", 100, "-y", 30,
         f"trap : INT; echo above; {PERF_LEAK} hunt -p {target.pid} --duration 5m; "
         "echo end $?; cat")
    try:
        # As it narrows, tmux may move a line into its history, where nothing can erase it.
        above = r"above\n(.* tracing: .*\n)?"
        live = above + r"[\d.]+ s  tracing: .*\nSo far: .*\n +leak +[\d.]+ KiB/s .*\n +leak .*\n+$"
        wait_until(lambda: re.match(live, screen()) and "in open_session" in screen())
        for width in 30, 120:
            tmux("resize-window", "-x", width, "-y", 20)
            drawn = screen()
            wait_until(lambda: screen() != drawn and re.match(live, screen()))
        tmux("send-keys", "C-c")
        wait_until(lambda: "end 0" in screen())
        assert re.match(above + r"cycle_and_map \(\d+\) leaks ", screen())
    finally:
        tmux("kill-server")


@pytest.mark.parametrize("arguments, complaint", [
    ([], "give either"), (["-p", os.getpid(), "--", "true"], "give either"),
    (["-p", os.getpid(), "--keep", "-"], "--keep needs a file"),
    (["-p", os.getpid(), "--keep", "x", "-o", "x"], "different files"),
    (["-p", os.getpid(), "--format", "xml"], "no format"),
    (["-p", os.getpid(), "--duration", "0"], "at least 1ms"),
])
def test_wrong_usage(arguments, complaint):
    assert complaint in perf_leak("hunt", *arguments, status=2).stderr
