"""The ways in which a scan reads a process, and a whole service. programs/forked.c would notice a
child. PERF_LEAK_FORKS sets how often the stock servers fork."""
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.attaching import changed_code
from support.command import IS_SANITIZED, PERF_LEAK, peak_memory, perf_leak
from support.recording import assert_running, begin, ready, state_of, wait_until
from support.scan_reports import Scan, live, needs_ptrace
from support.servers import open_folder, postgres, running
from support.skips import not_on_arm64

pytestmark = needs_ptrace

MIB = 1 << 20
LOST, LOST_SIZE = 100, 1000
FORKS = int(os.environ.get("PERF_LEAK_FORKS", 12))
FORK = "--snapshot=fork"
forks = not_on_arm64("there is no fork")
both_kinds_of_child = pytest.mark.parametrize("how", ["idle", "no-clone3"])


@pytest.fixture
def target(build, start):
    def start_target(mebibytes, how, wrapper=()):
        if how.startswith(("no-", "guarded")) and os.geteuid() != 0:
            pytest.skip("only root can read a seccomp filter")
        return ready(start(*wrapper, build("forked.c"), mebibytes, how))

    return start_target


def family_of(pid):
    """Its threads and its children, zombies included."""
    try:
        return {name for task in Path(f"/proc/{pid}/task").iterdir()
                for name in (task.name, *(task / "children").read_text().split())}
    except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
        return None


def assert_saw_no_child(process):
    begin(process)
    assert process.stdout.readline() == "0\n"


@forks
@both_kinds_of_child
def test_a_fork_is_exact_and_leaves_nothing(target, how):
    process = target(16, how)
    family = family_of(process.pid)
    paused, forked = Scan(*live(process)), Scan(*live(process), FORK)
    assert (forked.report["snapshot"], forked.report["warnings"]) == ("fork", [])
    assert forked.totals["unreachable_bytes"] == LOST * LOST_SIZE and forked.groups == paused.groups
    assert forked.totals["rss_bytes"] == pytest.approx(paused.totals["rss_bytes"], rel=0.02)
    assert family_of(process.pid) == family and not changed_code(process.pid)
    assert_saw_no_child(process)


@forks
@pytest.mark.long
@both_kinds_of_child
def test_a_fork_leaves_nothing_wherever_perf_leak_is_killed(target, how):
    process = target(1, how)
    family = family_of(process.pid)
    for call in "ptrace", "pwrite64", "waitid", "kill":
        for nth in range(1, 1000):
            done = subprocess.run(["strace", "-fqq", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                                   f"inject={call}:signal=KILL:when={nth}", PERF_LEAK, "scan", FORK,
                                   *map(str, live(process))], capture_output=True)
            wait_until(lambda: family_of(process.pid) == family)
            assert_saw_no_child(process)
            if done.returncode != -signal.SIGKILL or (call == "waitid" and nth == 12):
                break
        assert nth > 1
    assert Scan(*live(process), FORK).totals["unreachable_blocks"] == LOST
    assert not changed_code(process.pid)


@forks
@pytest.mark.parametrize("how, cause", [("no-clone", "its seccomp filter forbids clone"),
                                        ("guarded", "may wait for every kind of child")])
def test_a_fork_that_would_be_noticed_is_refused(target, how, cause):
    process = target(1, how)
    if how == "guarded":
        wait_until(lambda: any("wait" in path.read_text()
                               for path in Path(f"/proc/{process.pid}/task").glob("*/wchan")))
    assert cause in perf_leak("scan", *live(process), FORK, status=1).stderr
    assert_saw_no_child(process)


@forks
def test_a_child_never_takes_its_parent_to_the_limit(cgroup, target, start):
    process = target(256, "writing", wrapper=cgroup.wrapper)
    family = family_of(process.pid)
    cgroup.leave_room(48 * MIB)
    assert "from its limit" in perf_leak("scan", *live(process), FORK, status=1).stderr
    cgroup.leave_room(128 * MIB)
    # Only the child is read with that call so often, and it lives until the last one.
    done = subprocess.run(["strace", "-fqq", "-o", "/dev/null", "--seccomp-bpf", "-e",
                           "trace=pread64", "-e", "inject=pread64:delay_exit=5ms:when=200+",
                           PERF_LEAK, "scan", FORK, *map(str, live(process))],
                          capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert done.returncode == 1 and "so the child was ended" in done.stderr
    assert cgroup.kills() == 0 and family_of(process.pid) == family
    assert_saw_no_child(process)


def kill_while_forking(pid):
    """Half of the scans are killed, at a moment within the time that the others take."""
    chance = random.Random(1)
    family = family_of(pid)
    command = [PERF_LEAK, "scan", FORK, "--pid", str(pid), "--max-pause=60s", "--format=json"]
    for _ in range(FORKS // 2):
        start = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["snapshot"] == "fork"
        with running(*command):
            time.sleep(chance.uniform(0, 0.6) * (time.monotonic() - start))
        wait_until(lambda: (family_of(pid) or {None}) <= family)
        assert state_of(pid) not in "tTZ"


@forks
@pytest.mark.stock
def test_a_loaded_redis_survives_its_forks():
    with open_folder() as folder, open("log", "w") as log:
        socket = folder / "socket"
        with running("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", stdout=log,
                     env={**os.environ, "LD_PRELOAD": "libc.so.6"}) as server:
            wait_until(socket.exists)
            with running("redis-benchmark", "-s", socket, "-l", "-t", "set,get",
                         "-r", 50000) as load:
                wait_until(lambda: len(family_of(server.pid)) >= 4)
                kill_while_forking(server.pid)
                assert_running(load)
    assert "child" not in Path("log").read_text()


@forks
@pytest.mark.stock
@pytest.mark.skipif(os.geteuid() != 0, reason="the server is another user's")
def test_a_loaded_postgresql_survives_its_forks():
    with postgres() as server:
        assert server.run("pgbench", "-i").returncode == 0
        with running(*server.command("pgbench", "-T", "3600")) as load:
            def backend():
                return server.run("psql", "-Atc", "select pid from pg_stat_activity where "
                                  "application_name = 'pgbench' and query like 'END%'").stdout

            found = []
            wait_until(lambda: found.append(backend()) or found[-1])
            kill_while_forking(int(found[-1]))
            kill_while_forking(server.pid)
            assert_running(load)


@pytest.mark.parametrize("option", ["--snapshot=none", "--max-pause=1ms"])
def test_without_a_pause_there_are_holders_and_no_losses(target, option):
    process = target(16, "idle")
    scan = Scan("--pid", process.pid, option)
    assert (scan.report["snapshot"], scan.report["pause"]) == ("none", 0)
    assert scan.totals["unreachable_blocks"] is None and "estimates" in scan.report["warnings"][0]
    assert scan.holder("pages")["blocks"] == 16 * 256
    assert scan.holder("unknown")["bytes"] == LOST * LOST_SIZE
    assert "--snapshot fork" in scan.report["conclusion"]["next"]


def test_a_list_that_grows_while_it_is_read_keeps_its_holder(build, start):
    process = ready(start(build("racing_list.c")))
    for _ in range(3):
        begin(process)
        made = int(process.stdout.readline())
        assert Scan("--pid", process.pid, "--snapshot=none").holder("newest")["blocks"] >= made


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer keeps what is freed")
@pytest.mark.parametrize("shape", ["tree", "lost"])
def test_a_large_heap_is_never_copied(build, start, shape):
    blocks = 1_500_000
    small, large = (ready(start(build("bench_heap.c"), n, shape, 200)) for n in (2000, blocks))
    extra = peak_memory("scan", *live(large), "--format=json", "-o", "large.json")
    assert extra - peak_memory("scan", *live(small)) < 0.15 * blocks * 208
    totals = json.loads(Path("large.json").read_text())["totals"]
    assert totals["unreachable_blocks"] == (blocks if shape == "lost" else 1000)


def test_a_service_is_one_report_with_its_shared_pages_counted_once(build, start):
    parent = ready(start(build("bench_heap.c"), 21000, "tree", 200, 5))
    scan = Scan(*live(parent), "--tree")
    assert len(scan.report["processes"]) == 6 and scan.holder("root")["blocks"] == 6 * 20000
    [row] = [row for row in scan.report["account"]["rows"] if row["name"] == "root"]
    assert row["bytes"] == pytest.approx(20000 * 208, rel=0.02)
    assert "195.3 KiB is lost" in perf_leak("scan", *live(parent), "--tree").stdout
    assert len(Scan(*live(parent)).report["processes"]) == 1
