"""`record` against programs that keep their own books."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import stacks
from support.command import (
    IS_SANITIZED,
    PERF_LEAK,
    analyze,
    functions,
    perf_leak,
    site_in,
    unfreed_by_size,
)
from support.recording import (
    Recorder,
    assert_exact,
    begin,
    count_gaps,
    do_work,
    own_sizes,
    parse_books,
    ready,
    record_attached,
    record_command,
    wait_until,
)
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")

STORM_LEAK = 10016


@pytest.mark.parametrize("call_graph", ["dwarf", "fp", "none"])
def test_every_function_from_four_threads(build, start, call_graph):
    target = start(build("every_call.c", "-DWITH_PVALLOC"), 4, 3000)
    books, _ = record_attached(start, target, "--call-graph", call_graph)
    report = assert_exact(books)
    assert report["totals"]["allocations"] == books["allocations"]
    assert report["totals"]["failed_allocations"] == books["failures"] > 0
    assert report["totals"]["unknown_frees"] == 0
    assert all(
        functions(site)[0] in ("allocate", "through_pointer")
        for site in report["leaks_by_backtrace"]
    )
    if call_graph == "dwarf":
        assert report["trace"]["complete_stacks"] == 1


@pytest.mark.parametrize("arguments", [(), ("leaderless",)], ids=["plain", "leader has exited"])
def test_threads_born_during_and_after_the_attach(build, start, kernel, arguments):
    books, said = record_attached(start, start(build("births.c"), *arguments), env=kernel)
    assert count_gaps(said) == 0
    report = analyze("perf.data")
    assert own_sizes(unfreed_by_size(report)) == books
    assert "work" in functions(site_in(report, "work"))


def test_children_execs_and_a_daemon(build, kernel):
    """Before Linux 6.12, a daemon is only sure to be traced once the recorder has heard of it."""
    program = build("family.c", "-DAWAITS_ANCHORS") if kernel else build("family.c")
    books, said = record_command("--", program, env={**os.environ, **kernel})
    report = assert_exact(books)
    assert report["totals"]["discarded_by_exec"] == 5
    assert report["trace"]["complete_stacks"] == 1
    assert "the command exited with status 0" in said


@pytest.mark.parametrize("wrapper", [(), ("unshare", "--pid", "--fork", "--mount-proc")],
                         ids=["on the host", "in a pid namespace"])
def test_each_block_has_its_process_and_thread(build, start, wrapper):
    recorder = Recorder(start, "--", build("depths.c"), 16, 3, "with descendants", wrapper=wrapper)
    pid = int(re.search(r"recording process (\d+)", recorder.said)[1])
    books = do_work(ready(recorder.process))
    recorder.process.stdin.close()
    recorder.wait()
    assert_exact(books)

    table = perf_leak("analyze", "--format", "columns", "--fields", "size,pid,tid").stdout
    rows = {tuple(map(int, line.split())) for line in table.splitlines() if line[0] != "#"}
    first, old, new, child, program = (row[1:] for row in sorted(rows) if row[0] in books)
    assert first == (pid, pid) and old[0] == new[0] == pid
    assert child[0] == child[1] and program[0] == program[1]
    assert len({tid for _, tid in (first, old, new, child, program)}) == 5


def test_four_busy_threads_lose_nothing_and_make_a_small_file(build, start):
    pairs = 5000 if IS_SANITIZED else 50000
    books, said = record_attached(start, start(build("storm.c"), 4, pairs))
    assert "none lost" in said
    report = assert_exact(books)
    assert report["totals"]["allocations"] == books["allocations"]
    [site] = report["leaks_by_backtrace"]
    assert len(site["frames"]) == 12 and site["complete"]
    assert Path("perf.data").stat().st_size <= 200 * report["trace"]["events"]
    assert Path("perf.data").stat().st_mode & 0o777 == 0o600
    assert f"{report['trace']['events']:,} events" in said


def hits_and_losses(report):
    rss_readings = len(re.findall("__rss__", output_of("perf", "script", "-F", "event")))
    return report["trace"]["events"] - rss_readings + report["trace"]["lost_events"]


def test_overload_is_counted_and_spares_the_frees(build, start, perf, kernel):
    """With the recorder stopped, the loss comes last, where no later record reports it."""
    pairs = 600
    target = ready(start(build("storm.c"), 1, pairs))
    recorder = Recorder(start, "--pid", target.pid, "--buffer", "128K", env=kernel)
    books = recorder.sleep_through(target)
    said = recorder.stop()

    report = analyze("perf.data")
    assert report["trace"]["lost_events"] > 0 and report["trace"]["lost_frees"] == 0
    assert f"{report['trace']['lost_events']:,} lost" in said and "no free was lost" in said
    frees_of_null = output_of("perf", "script", "-F", "event,trace").split().count("mem=0x0")
    assert hits_and_losses(report) == 2 * books["allocations"] + pairs + frees_of_null
    assert set(unfreed_by_size(report)) <= {STORM_LEAK}


@pytest.mark.long
def test_threads_whose_births_were_lost_invent_no_leak(build, start):
    """On one CPU, the records of 9,400 births and deaths fill their ring."""
    threads, cpu = 11000, min(os.sched_getaffinity(0))
    target = ready(start("taskset", "--cpu-list", cpu, build("relay.c"), threads))
    recorder = Recorder(start, "--pid", target.pid, "--call-graph", "none")
    books = recorder.sleep_through(target)
    recorder.stop()

    report = analyze("perf.data")
    missing = threads - report["totals"]["allocations"]
    assert report["trace"]["lost_events"] > 2 * missing > 0
    assert own_sizes(unfreed_by_size(report)) == books


def test_a_shortage_of_descriptors_is_refused_or_owned_up_to(build, kernel):
    outcomes = set()
    for limit in range(16, 100 * os.cpu_count(), 4):
        if "enough" in outcomes:
            break
        done = subprocess.run(
            ["prlimit", f"--nofile={limit}", "setpriv", "--bounding-set", "-sys_resource",
             PERF_LEAK, "record", "--", "sh", "-c", f"exec {build('depths.c')} 16 3"],
            capture_output=True, text=True, stdin=subprocess.DEVNULL, env={**os.environ, **kernel})
        if done.returncode != 0:
            assert "open files" in done.stderr
        elif "ran out of file descriptors" in done.stderr:
            outcomes.add("warned")
        else:
            outcomes.add("enough")
            assert analyze("perf.data")["trace"]["complete_stacks"] == 1
    assert outcomes == {"warned", "enough"}


def test_lost_frees_are_owned_up_to(build, start):
    target = ready(start(build("storm.c"), 1, 5000))
    recorder = Recorder(start, "--pid", target.pid, "--buffer", "4K", "--call-graph", "none")
    recorder.sleep_through(target)
    assert "frees were among the lost" in recorder.stop()
    assert analyze("perf.data")["trace"]["lost_frees"] > 4000


def test_perf_script_reads_it_and_gives_the_same_answer(build, start, perf):
    record_attached(start, start(build("every_call.c"), 2, 500))
    direct = analyze("perf.data")
    text = analyze(stdin=output_of("perf", "script"))
    assert text["totals"] == pytest.approx(direct["totals"], abs=2e-6)  # text has microseconds
    assert text["trace"]["events"] == direct["trace"]["events"]
    assert text["trace"]["complete_stacks"] == 1
    assert sorted(site["bytes"] for site in text["leaks_by_backtrace"]) == sorted(
        site["bytes"] for site in direct["leaks_by_backtrace"]
    )


@pytest.mark.parametrize("is_attached", [False, True])
def test_no_stack_memory_reaches_the_file(build, start, perf, is_attached):
    program, secret = build("stack_edges.c"), b"a-secret-in-a-local-variable"
    if is_attached:
        record_attached(start, start(program, "secret"))
    else:
        record_command("--", program, "secret")
    assert site_in(analyze("perf.data"), "beside_secret")["complete"]
    assert secret not in Path("perf.data").read_bytes()
    stacks.record("by-perf", program, "secret")
    assert secret in Path("by-perf").read_bytes()


@pytest.mark.parametrize("recorder", ["perf-leak", "perf"])
def test_a_full_snapshot_that_ends_on_a_page_boundary(build, perf, recorder):
    command = (build("stack_edges.c"), "page")
    if recorder == "perf":
        stacks.record("perf.data", *command, call_graph="dwarf,1024")
    else:
        record_command("--stack-size", 1024, "--", *command)
    sites = analyze("perf.data")["leaks_by_backtrace"]
    assert {site["stack_end"] for site in sites if site["smallest"] == 77} == {"snapshot-too-small"}


@pytest.mark.parametrize("linking", [(), ("-static",)])
def test_a_makecontext_stack_is_whole(build, linking):
    record_command("--", build("stack_edges.c", *linking), "context")
    site = site_in(analyze("perf.data"), "in_coroutine")
    assert site["complete"] and functions(site)[:2] == ["in_coroutine", "coroutine"]
    assert "For whole stacks" not in perf_leak("analyze", "perf.data").stdout


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
@pytest.mark.parametrize("older_size", [0, 40, 5000])
def test_threads_that_end_free_only_what_the_program_frees(build, start, allocator, older_size):
    program = build("requests.c", *["-ljemalloc"] * (allocator == "jemalloc"))
    books, _ = record_attached(start, start(program, "threads", 200, older_size))
    assert assert_exact(books)["totals"]["unknown_frees"] == books["older"]
    books, _ = record_command("--", program, "threads", 200, older_size)
    assert analyze("perf.data")["totals"]["unknown_frees"] == 0


def test_behind_a_wrapper_a_threads_last_free_is_the_programs(build, start):
    Path("wrapper.c").write_text("""
        void *__libc_malloc(unsigned long), __libc_free(void *);
        void *malloc(unsigned long size) { return __libc_malloc(size); }
        void free(void *block) { __libc_free(block); }""")
    output_of("cc", "-shared", "-fPIC", "-o", "wrapper.so", "wrapper.c")
    program = build("requests.c", "-Wl,--no-as-needed", Path("wrapper.so").resolve())
    books, _ = record_attached(start, start(program, "threads", 200, 5000))
    assert analyze("perf.data")["totals"]["unknown_frees"] == books["older"] == 200


def test_a_deep_stack_needs_a_larger_snapshot(build):
    record_command("--stack-size", "128", "--", build("storm.c"), 1, 100)
    report = analyze("perf.data")
    assert site_in(report, "descend")["stack_end"] == "snapshot-too-small"


def test_rss_is_stored(build, start):
    target = ready(start(build("every_call.c"), 1, 3000))
    recorder = Recorder(start, "--pid", target.pid)
    do_work(target)
    resident = int(Path(f"/proc/{target.pid}/statm").read_text().split()[1]) * 4096
    recorder.stop()
    rows = perf_leak("analyze", "--format", "columns", "--by", "time", "--fields", "rss").stdout
    readings = [int(line) for line in rows.splitlines() if not line.startswith("#")]
    assert 0 < readings[0] <= readings[-1] <= resident


def test_marks_count_cycles(build):
    books, _ = record_command("--mark", "serve_request", "--", build("handles.cc"))
    text = Path("perf.data").read_bytes()
    assert b"perfleak__mark__serve_request" in text
    assert analyze("perf.data")["growth"]["cycles"] == books["requests"]


def test_a_stream_gives_its_report_on_ctrl_c(build, start):
    target = ready(start(build("storm.c"), 2, 3000))
    script = 'trap : INT; "$0" record --pid $1 -o - 2>said | "$0" analyze --format json >report'
    pipeline = start("bash", "-c", script, PERF_LEAK, target.pid, start_new_session=True)
    wait_until(lambda: Path("said").exists() and "recording process" in Path("said").read_text())
    begin(target)
    books = parse_books(target.stdout)
    os.killpg(pipeline.pid, signal.SIGINT)
    assert pipeline.wait(60) == 0
    assert f'"unfreed_blocks": {books[STORM_LEAK]},' in Path("report").read_text()
    assert not Path("perf.data").exists()


def test_a_commands_output_stays_out_of_the_stream():
    done = perf_leak("record", "-o", "-", "--", "date", "+its own words", text=False)
    assert b"its own words" in done.stderr
    assert not analyze(stdin=done.stdout)["trace"]["truncated"]
