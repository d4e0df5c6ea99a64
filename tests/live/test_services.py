"""Several processes at once, for `record`, `watch` and `hunt`."""
import os
import re
import secrets
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import tracing
from support.command import PERF_LEAK, analyze, perf_leak, unfreed_by_size
from support.recording import Recorder, begin, count_events, do_work, own_sizes, ready, wait_until

pytestmark = pytest.mark.usefixtures("uprobes")
CPUS = os.cpu_count()


def children_of(pid):
    return sorted(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@pytest.fixture
def prefork(build, start):
    master = start(build("hunts/prefork.c", "-O1"))
    wait_until(lambda: len(children_of(master.pid)) == 4)
    return master.pid


@pytest.fixture
def unit():
    """A control group such as systemd makes, with one below it. Yields its folder."""
    tops = [Path("/sys/fs/cgroup", name) for name in ("", "unified")]
    top = next((top for top in tops if (top / "cgroup.controllers").exists()), None)
    if not top or not os.access(top, os.W_OK):
        pytest.skip("no control group can be made")
    group = top / f"{tracing.GROUP}.service"
    (group / "workers").mkdir(parents=True)
    yield group
    for pid in (group / "cgroup.procs").read_text().split():  # a shell's children outlive it
        os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


def inside(group):
    return "sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"


def added_up(*books):
    sizes = [own_sizes(one) for one in books]
    return {size: sum(one.get(size, 0) for one in sizes) for size in set().union(*sizes)}


def test_one_leak_in_many_workers_is_one_finding(prefork):
    said = perf_leak("record", "--pid", prefork, "--tree", "--duration", "1s").stderr
    assert f"recording process {prefork} and 4 more;" in said
    [finding] = analyze("perf.data")["findings"]
    assert (finding["verdict"], finding["name"]) == ("leak", "serve")
    assert finding["pids"] == children_of(prefork)
    assert "in 4 processes: " + ", ".join(map(str, finding["pids"])) in perf_leak("analyze").stdout


def test_without_tree_the_children_are_left_out_aloud(prefork):
    said = perf_leak("record", "--pid", prefork, "--duration", "0.3s").stderr
    assert "its 4 children are left out; --tree would" in said and "no probe fired" in said


def test_programs_with_different_allocators_are_counted_exactly(build, start):
    targets = [ready(start(build("storm.c", *flags, compiler=compiler), 2, 3000))
               for compiler, *flags in ([None], [None, "-ljemalloc"], ["musl-gcc", "-static"])]
    recorder = Recorder(start, *[word for target in targets for word in ("--pid", target.pid)])
    books = added_up(*map(do_work, targets))
    said = recorder.stop()
    assert all(name in said for name in ("glibc in", "jemalloc in", "musl in"))
    report = analyze("perf.data")
    assert books and own_sizes(unfreed_by_size(report)) == books
    assert report["totals"]["missed_frees"] == 0


def test_a_group_is_traced_with_those_that_join_it_later(unit, storm, start):
    first = ready(start(*inside(unit), storm, 2, 3000))
    outsider = ready(start(storm, 2, 3000))
    recorder = Recorder(start, "--cgroup", tracing.GROUP)
    late = ready(start(*inside(unit / "workers"), storm, 2, 5000))
    its_name = struct.pack("=ii6s", late.pid, late.pid, b"storm")  # written once it is traced
    wait_until(lambda: its_name in Path("perf.data").read_bytes())
    do_work(outsider)
    books = added_up(do_work(first), do_work(late))
    recorder.stop()
    assert own_sizes(unfreed_by_size(analyze("perf.data"))) == books


def test_a_child_that_inherits_its_events_gets_no_second_set(unit, storm, start):
    shell = start(*inside(unit), "sh", "-c", f"echo ready; read line; {storm} 2 3000; :")
    ready(shell)
    recorder = Recorder(start, "--cgroup", unit)
    events = count_events(recorder.process)
    begin(shell)
    ready(shell)
    perf_leak("watch", "--pid", shell.pid, "--duration", "1s")  # for it to be listed many times
    assert count_events(recorder.process) == events
    books = do_work(shell)
    recorder.stop()
    report = analyze("perf.data")
    assert own_sizes(unfreed_by_size(report)) == own_sizes(books)
    assert report["totals"]["unknown_frees"] < 100


@pytest.mark.stock
def test_a_process_that_the_probes_could_harm_is_left_out(storm, start):
    Path("idle.go").write_text('package main\nimport ("fmt"; "time")\n'
                               'func main() { fmt.Println("ready"); time.Sleep(time.Hour) }')
    tracing.output_of("go", "build", "idle.go")
    harmed, target = ready(start("./idle")), ready(start(storm, 1, 3000))
    recorder = Recorder(start, "--pid", harmed.pid, "--pid", target.pid)
    books = do_work(target)
    said = recorder.stop()
    assert re.search(rf"idle \({harmed.pid}\) is left out: .* is written in Go", said)
    assert f"recording process {target.pid};" in said
    report = analyze("perf.data")
    assert own_sizes(unfreed_by_size(report)) == own_sizes(books)
    assert "a process of the service could not be traced" in " ".join(report["warnings"])


def test_a_stranger_that_gets_a_named_pid_is_left_alone(start):
    """The two come and go in a pid namespace, where the next id can be chosen."""
    script = f"""
        await_row() {{ until grep -qsx $1 rows; do kill -0 $watcher || exit; sleep 0.02; done; }}
        sleep 600 & named=$!; sleep 600 & other=$!
        {PERF_LEAK} watch -p $named -p $other --tree --fields threads --interval 0.1 \\
            --duration 60 >rows & watcher=$!
        await_row 2; kill $named; wait $named; await_row 1
        echo $((named - 1)) > /proc/sys/kernel/ns_last_pid; sleep 600 &
        [ $! = $named ] && tail -n 0 -f --pid $watcher rows | head -n 12"""
    counts = tracing.output_of("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert counts.split() == ["1"] * 12


# Only `watch` is given these, since it does no harm should a refusal ever fail.
def test_the_root_group_is_refused():
    if not any((Path("/sys/fs/cgroup", top) / "cgroup.procs").exists() and not
               (Path("/sys/fs/cgroup", top) / "cgroup.events").exists() for top in ("", "unified")):
        pytest.skip("the machine's root group is not visible here")
    said = perf_leak("watch", "--cgroup", "/", "--duration", "1ms", status=1).stderr
    assert "is the whole machine" in said


def test_the_hosts_first_process_is_refused():
    if os.stat("/proc/self/ns/pid").st_ino != 0xeffffffc:
        pytest.skip("process 1 is a container's here")
    said = perf_leak("watch", "--pid", 1, "--tree", "--duration", "1ms", status=1).stderr
    assert "is the whole machine" in said


@pytest.mark.parametrize("command", ["record", "hunt", "watch"])
def test_a_group_must_exist_and_have_processes(unit, command):
    assert "no process runs in" in perf_leak(command, "--cgroup", unit.name, status=1).stderr
    assert "there is no control group" in perf_leak(command, "--cgroup", "no-such", status=1).stderr
    perf_leak(command, "--cgroup", unit, "--pid", os.getpid(), status=2)


@pytest.mark.parametrize("own, others", [
    ("docker-{}.scope", ["var-lib-docker-containers-{}-mounts-shm.mount"]),
    ("docker/{}", ["docker/{0}/docker/{0}", "var-lib-docker-containers-{}-shm.mount"]),
    ("libpod-{}.scope", ["libpod-conmon-{}.scope", "{}-5f3a9c01d2e4b687.service", "{}.service",
                         r"var-lib-containers-overlay\x2dcontainers-{}-userdata-shm.mount"]),
    ("web.service/libpod-payload-{}", []),
    ("machine-libpod_pod_{}.slice", []),
    ("cri-containerd-{}.scope", ["run-containerd-io.containerd.runtime.v2.task-k8s.io-{}.mount"]),
    ("kubepods-besteffort.slice:cri-containerd:{}", ["run-containerd-{}-rootfs.mount"]),
    ("crio-{}.scope", ["crio-conmon-{}.scope", "run-containers-storage-{}-userdata-shm.mount"]),
])
def test_a_containers_id_names_its_own_group(unit, own, others):
    identity = secrets.token_hex(32)
    for name in own, *others:
        (unit / name.format(identity)).mkdir(parents=True)
    for given in identity, identity[:12]:
        said = perf_leak("watch", "--cgroup", given, status=1).stderr
        assert said.endswith(f"no process runs in {unit / own.format(identity)}\n")


def test_two_containers_with_one_short_id_are_both_named(unit):
    short = secrets.token_hex(6)
    groups = [unit / f"docker-{short}{digit * 52}.scope" for digit in "01"]
    for group in groups:
        group.mkdir()
    said = perf_leak("watch", "--cgroup", short, status=1).stderr
    assert all(str(group) in said for group in groups)


def test_watch_adds_up_a_tree_and_says_who_grows(prefork):
    done = perf_leak("watch", "--pid", prefork, "--tree", "--fields", "threads", "--interval",
                     "0.5s", "--duration", "2s")
    assert set(done.stdout.split()[2:]) == {"5"}
    assert f"prefork ({prefork}) and 4 more processes: " in done.stderr
    [growers] = re.findall(r"Private memory grew in .*", done.stderr)
    assert sorted(map(int, re.findall(r"\((\d+)\)", growers))) == children_of(prefork)
    assert f"perf-leak hunt --pid {prefork} --tree  # who allocates" in done.stderr


def test_watch_follows_a_group_until_it_is_empty(unit, start):
    first = ready(start(*inside(unit), "sh", "-c", "echo ready; read line"))
    watcher = start(PERF_LEAK, "watch", "--cgroup", unit, "--fields", "threads",
                    "--interval", "50ms", stderr=subprocess.PIPE)
    assert [watcher.stdout.readline() for _ in range(2)] == ["# threads\n", "1\n"]
    second = start(*inside(unit), "sleep", "600")
    assert "2\n" in iter(watcher.stdout.readline, "")
    begin(first)
    assert "1\n" in iter(watcher.stdout.readline, "")
    second.send_signal(signal.SIGKILL)
    assert "and 1 more process have ended" in watcher.communicate(timeout=60)[1]


@pytest.mark.long
def test_two_thousand_threads_take_four_descriptors_for_each_and_each_cpu(build, start):
    target = ready(start(build("crowd.c"), 2000, 1))
    recorder = Recorder(start, "--pid", target.pid, wrapper=(
        "prlimit", f"--nofile={10000 * CPUS}", "setpriv", "--bounding-set", "-sys_resource"))
    assert count_events(recorder.process) <= 4 * 2000 * CPUS + 3 * CPUS  # the rest own the rings
    begin(target)
    target.stdout.readline()
    recorder.stop()
    assert own_sizes(unfreed_by_size(analyze("perf.data"))) == {10008: 1000}
