"""`probe`, and recording with the line that it prints."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import tracing
from support.command import PERF_LEAK, analyze, functions, perf_leak, site_in, unfreed_by_size
from support.recording import assert_exact, do_work, parse_books, ready, state_of, wait_until
from support.skips import need_leaking_jq
from support.tracing import installed_probes, output_of

# With -z, perf loses its last events if their block does not fit into the last record of 64 KiB.
UNCOMPRESSED = "--no-compression-level"


@pytest.fixture(autouse=True)
def probes_removed(uprobes):
    yield
    perf_leak("probe", "--remove")


@pytest.fixture
def idle(build, start):
    return ready(start(build("storm.c"), 1, 1))


def start_perf(start, pid):
    """perf runs its command only once the events are enabled."""
    [line] = perf_leak("probe", "--pid", pid).stdout.splitlines()
    perf = start("bash", "-c", f"exec {line} {UNCOMPRESSED} -q -- sh -c 'echo ready; read line'")
    return ready(perf)


def stop_perf(perf):
    perf.communicate("\n")
    assert perf.returncode == 0


def test_attaching_with_stock_perf_is_exact(build, start, perf):
    target = ready(start(build("every_call.c", "-DWITH_PVALLOC"), 3, 600))
    recording = start_perf(start, target.pid)
    books = do_work(target)
    stop_perf(recording)
    report = assert_exact(books)
    assert report["totals"]["allocations"] == books["allocations"]
    assert report["trace"]["complete_stacks"] == 1
    assert analyze(stdin=output_of("perf", "script", "--ns"))["totals"] == report["totals"]


@pytest.mark.parametrize("calls, option", [(300, UNCOMPRESSED), (100, "")],
                         ids=["many calls", "one compressed record"])
def test_a_program_that_is_yet_to_start(build, perf, calls, option):
    program = build("every_call.c")
    line = perf_leak("probe", "--exe", program).stdout.strip()
    printed = output_of("bash", "-c", f"{line} {option} -q -o other.data -- {program} 2 {calls}",
                        stdin=subprocess.DEVNULL)
    assert_exact(parse_books(printed.splitlines()), "other.data")


@pytest.mark.stock
def test_the_jq_leak(start, perf):
    need_leaking_jq()
    jq = start("jq", "--unbuffered", 'ltrimstr("x")')

    def feed(lines):
        for number in range(lines):
            print(number, file=jq.stdin, flush=True)
            assert jq.stdout.readline() == f"{number}\n"
        wait_until(lambda: state_of(jq.pid) == "S")

    feed(3)
    recording = start_perf(start, jq.pid)
    feed(500)
    stop_perf(recording)

    report = analyze("perf.data")
    assert report["trace"]["lost_events"] == 0
    for answer in report, analyze(stdin=output_of("perf", "script")):
        assert (unfreed_by_size(answer)[24], unfreed_by_size(answer)[52]) == (500, 500)
    names = functions(site_in(report, "jv_invalid_with_msg"))
    assert (
        names.index("jv_invalid_with_msg")
        < names.index("jq_next")
        < names.index("__libc_start_main")
    )

    columns = perf_leak("analyze", "perf.data", "--format", "columns").stdout
    plot = output_of(
        "feedgnuplot", "--domain", "--points", "--exit", "--terminal", "dumb 80,30", input=columns
    )
    assert sum(line.count("A") > 20 for line in plot.splitlines()) >= 1


def test_running_it_twice_changes_nothing(idle):
    first = perf_leak("probe", "--pid", idle.pid).stdout
    listed = perf_leak("probe", "--list").stdout
    assert perf_leak("probe", "--pid", idle.pid).stdout == first
    assert perf_leak("probe", "--list").stdout == listed
    events = {name.split("/")[1] for name in installed_probes()}
    for function in "malloc calloc realloc aligned_alloc posix_memalign valloc pvalloc".split():
        assert {function, f"{function}_ret"} <= events
    assert len(listed.splitlines()) >= len(events) and "free" in events


def test_a_half_removed_group_is_made_whole(idle):
    perf_leak("probe", "--pid", idle.pid)
    whole = installed_probes()
    tracing.write_definition(f"-:{whole[0]}")
    perf_leak("probe", "--pid", idle.pid)
    assert installed_probes() == whole


def test_a_dry_run_installs_nothing(idle):
    planned = perf_leak("probe", "--pid", idle.pid, "--dry-run").stdout
    assert installed_probes() == []
    perf_leak("probe", "--pid", idle.pid)
    assert sorted({line.split()[0][2:] for line in planned.splitlines()}) == installed_probes()


def test_remove_and_list_touch_only_our_own(idle):
    with tracing.classic_probes():
        theirs = installed_probes()
        perf_leak("probe", "--pid", idle.pid)
        assert "classic" not in perf_leak("probe", "--list").stdout
        perf_leak("probe", "--remove")
        assert installed_probes() == theirs


def test_probes_in_use_are_not_removed(idle, start, perf):
    recording = start_perf(start, idle.pid)
    whole = installed_probes()
    assert "in use" in perf_leak("probe", "--remove", status=1).stderr
    assert installed_probes() == whole
    recording.send_signal(signal.SIGINT)
    recording.wait()


def test_all_or_nothing(idle):
    """strace makes the kernel refuse the fifth probe."""
    done = subprocess.run(
        ["strace", "-qq", "-o", "calls", "-P", tracing.TRACEFS / "dynamic_events",
         "-P", tracing.UPROBE_EVENTS, "-e", "inject=write:error=EINVAL:when=5",
         "-E", "ASAN_OPTIONS=detect_leaks=0", PERF_LEAK, "probe", "--pid", str(idle.pid)],
        capture_output=True, text=True)
    assert done.returncode == 1 and "the kernel refuses" in done.stderr and done.stdout == ""
    assert installed_probes() == []


def test_a_namesake_with_other_fields_gets_an_event_of_its_own(idle):
    Path("clash.json").write_text(
        """{"resource": "heap", "functions": [
        {"name": "malloc", "symbols": ["getpid"], "role": "acquire"},
        {"name": "free", "role": "release", "handle": 1}]}"""
    )
    done = perf_leak("probe", "--pid", idle.pid, "--probes", "heap", "--probes", "clash.json")
    assert ":malloc/" in done.stdout and ":heap__acquire__malloc_2/" in done.stdout


def test_every_probe_is_on_an_instruction(build, start):
    """objdump, decoding each file from its start, must agree with the flow that we followed."""
    libraries = [
        line.split()[-1]
        for line in output_of("ldconfig", "-p").splitlines()
        if any(
            name in line
            for name in ("libjemalloc.so.", "libtcmalloc_minimal.so.", "libmimalloc.so.")
        )
    ]
    places = set()
    for library in "", *libraries:
        target = ready(start(build("storm.c"), 1, 1, env={"LD_PRELOAD": library}))
        probes = ("--probes", "heap", "--probes", "mmap", "--pair", "fopen:fclose")
        planned = perf_leak("probe", "--pid", target.pid, "--dry-run", *probes)
        places |= {tuple(line.split()[1].rsplit(":0x")) for line in planned.stdout.splitlines()}
    assert len({path for path, _ in places}) >= 4
    for path in {path for path, _ in places}:
        listing = output_of("objdump", "-d", "--no-show-raw-insn", path)
        starts = {line.split(":")[0].strip() for line in listing.splitlines() if ":\t" in line}
        assert {offset for file, offset in places if file == path} <= starts


def test_no_such_process():
    ended = subprocess.Popen(["true"])
    ended.wait()
    assert "no such process" in perf_leak("probe", "--pid", ended.pid, status=1).stderr


def test_a_thread_is_not_a_process(idle):
    thread = max(os.listdir(f"/proc/{idle.pid}/task"), key=lambda tid: int(tid) != idle.pid)
    assert str(idle.pid) in perf_leak("probe", "--pid", thread, status=1).stderr


def test_no_allocator():
    Path("bare.c").write_text("void _start(void) { for (;;); }")
    output_of("gcc", "-nostdlib", "-static", "bare.c", "-o", "bare")
    assert "no allocator found" in perf_leak("probe", "--exe", "./bare", status=1).stderr


@pytest.mark.parametrize("command", ["probe", "record"])
def test_no_root(idle, command):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = subprocess.run(
            [shutil.copy(PERF_LEAK, folder), command, "--pid", str(idle.pid)],
            user=65534,
            cwd=folder,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1 and "root" in done.stderr and "sudo" in done.stderr


def test_no_uprobes(idle):
    """In a mount namespace of its own, tracefs is hidden under an empty folder."""
    script = f'mount -t tmpfs none {tracing.TRACEFS}; exec "$0" probe --pid {idle.pid}'
    done = subprocess.run(
        ["unshare", "-m", "sh", "-ec", script, PERF_LEAK], capture_output=True, text=True
    )
    assert done.returncode == 1 and "CONFIG_UPROBE_EVENTS" in done.stderr


@pytest.mark.parametrize("command", [("probe", "--list"), ("probe", "--remove"),
                                     ("record", "--", "date")], ids=" ".join)
@pytest.mark.alone
@pytest.mark.long
def test_other_peoples_deletions_hide_none_of_our_probes(storm, start, command):
    """The kernel gives uprobe_events a page at a time, and skips a line for each one deleted
    from an earlier page meanwhile. strace slows the reading, so that this is sure to happen."""
    group, place = f"{tracing.GROUP}x", f"{tracing.libc_path()}:{tracing.libc_offsets()['free']:#x}"
    planned = perf_leak("probe", "--exe", storm, "--dry-run").stdout.splitlines()
    Path("reads").touch()

    def readings_begun():
        return Path("reads").read_text().count(f"p:{group}/e0 ")

    try:
        for number in range(300):
            tracing.write_definition(f"p:{group}/e{number} {place}")
        if command[0] == "probe":
            perf_leak("probe", "--exe", storm)
        process = start("strace", "-qq", "-o", "reads", "-P", tracing.UPROBE_EVENTS, "-e", "read",
                        "-e", "inject=read:delay_enter=100ms", "-E", "ASAN_OPTIONS=detect_leaks=0",
                        PERF_LEAK, *command)
        wait_until(lambda: installed_probes() or process.poll() is not None)
        seen = readings_begun()
        wait_until(lambda: readings_begun() > seen or process.poll() is not None)
    finally:
        tracing.remove_probes(f"{group}/")
    listed = process.communicate()[0].splitlines()
    assert process.returncode == 0
    assert len(listed) == len(planned) if "--list" in command else installed_probes() == []


@pytest.mark.parametrize("modes, status", [("none integrity [confidentiality]", 1),
                                           ("none [integrity] confidentiality", 0)])
def test_lockdown_is_named(uprobes, modes, status):
    """Real lockdown cannot be undone, so a mount namespace shows the file that tells of it."""
    if not Path("/sys/kernel/security").is_dir():
        pytest.skip("the kernel has no securityfs")
    script = ('mount -t tmpfs none /sys/kernel/security; echo "$1" > /sys/kernel/security/lockdown;'
              'exec "$0" probe --list')
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script, PERF_LEAK, modes],
                          capture_output=True, text=True)
    assert (done.returncode, "the kernel is locked down" in done.stderr) == (status, status == 1)
