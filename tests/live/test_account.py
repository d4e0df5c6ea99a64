"""The account and the conclusion of a hunt, on programs whose growth is fixed by their source."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from pytest import approx

from support.command import DATA, balanced, cause, functions, perf_leak
from support.recording import ready, wait_until
from support.skips import not_on_arm64
from support.tracing import output_of

pytestmark = pytest.mark.usefixtures("uprobes")

KIB, MIB = 1 << 10, 1 << 20
RATE_MARGIN = 0.15


def hunt(target, *options, duration="3s", status=0):
    said = perf_leak("hunt", "--pid", target.pid, "--format=json", "--max-pause=1m",
                     *["--duration", duration] * bool(duration), *options, status=status)
    return balanced(json.loads(said.stdout))


def rate_of(report):
    return report["conclusion"]["bytes_per_second"]


def leading_finding(report):
    [found] = [each for each in report["findings"] if each["id"] == report["conclusion"]["finding"]]
    return found


def kernels_figure(pid, field):
    words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
    return int(words[words.index(field + ":") + 1]) * KIB


@pytest.fixture
def shape(build, start):
    def start_shape(name, *wrapper, **options):
        return ready(start(*wrapper, build("hunts/shapes_of_growth.c", "-O1"), name, **options))
    return start_shape


def test_an_idle_process_has_the_kernels_figure(shape):
    target = shape("idle")
    report = hunt(target, duration="1s")
    assert report["account"]["bytes"] == approx(kernels_figure(target.pid, "Rss"), abs=16 * KIB)
    assert "unexplained" not in [row["kind"] for row in report["account"]["rows"]]
    assert report["conclusion"]["state"] == "undecided" and "too short" in report["answer"]


@pytest.mark.alone
def test_unjoined_threads_grow_by_their_stacks(shape):
    """Alone, as another recorder's setting up delays the birth of any traced thread."""
    report = hunt(shape("unjoined"), "--fail-on", "leak", status=3)
    assert cause(report)[:2] == ("growth", "stacks")
    assert rate_of(report) > 100 * 4 * KIB
    assert "start_worker" in functions(leading_finding(report))
    assert "join or detach" in report["conclusion"]["next"]


def test_shared_memory_is_growth_and_no_leak(shape):
    report = hunt(shape("shared"), "--fail-on", "leak")
    assert cause(report)[:2] == ("growth", "shared")
    assert rate_of(report) == approx(10 * 256 * KIB, rel=RATE_MARGIN)


def test_pages_that_are_never_touched_do_not_count(shape):
    report = hunt(shape("untouched"), duration="5s")
    assert cause(report)[:2] == ("leak", "lost")
    assert rate_of(report) == approx(10 * os.sysconf("SC_PAGE_SIZE"), rel=RATE_MARGIN)
    assert leading_finding(report)["bytes_per_second"] == approx(10 * MIB, rel=RATE_MARGIN)


@pytest.mark.long
def test_an_old_queue_has_the_rate_that_it_gains(shape):
    report = hunt(shape("queue"), duration="10s")
    assert cause(report) == ("leak", "held", "queue")
    assert rate_of(report) == approx(100 * 2016, rel=RATE_MARGIN)


@pytest.mark.long
def test_a_saw_tooth_is_no_slope(shape):
    report = hunt(shape("saw-tooth"), "--fail-on", "leak", duration="10s")
    assert report["conclusion"]["state"] in ("steady", "undecided")
    assert report["account"]["bytes_per_second"] == 0


@pytest.mark.long
@pytest.mark.alone
def test_it_traces_again_for_what_only_the_scans_saw(shape):
    Path("kept").write_text("the user's own")
    report = hunt(shape("rare"), "--keep", "kept", duration=None)
    assert Path("kept.old").read_text() == "the user's own"
    assert cause(report) == ("leak", "held", "reports")
    assert rate_of(report) == approx(MIB / 4, rel=0.25)
    assert "archive" in functions(leading_finding(report))


def test_the_forecast_is_for_the_limit_that_applies(cgroup, shape):
    cgroup.set_limit(512 * MIB)
    given = hunt(shape("shared"), "--limit", "256M")
    grouped = hunt(shape("shared", *cgroup.wrapper))
    addressed = hunt(shape("shared", "prlimit", f"--as={128 * MIB}"))
    for report, limit in (given, 256 * MIB), (grouped, 512 * MIB), (addressed, 128 * MIB):
        conclusion = report["conclusion"]
        assert conclusion["limit_bytes"] == limit
        assert conclusion["seconds_to_limit"] == approx(
            (limit - report["account"]["bytes"]) / (10 * 256 * KIB), rel=RATE_MARGIN)


@pytest.mark.long
def test_what_workers_share_counts_once_and_their_copies_are_growth(start, request):
    target = start("/usr/bin/python3", DATA / "programs/hunts/copied_pages.py",
                   start_new_session=True)
    request.addfinalizer(lambda: os.killpg(target.pid, signal.SIGKILL))
    children = Path(f"/proc/{target.pid}/task/{target.pid}/children")
    wait_until(lambda: len(children.read_text().split()) == 4)
    report = hunt(target, duration="8s")
    shares = sum(kernels_figure(pid, "Pss_Anon")
                 for pid in [target.pid, *children.read_text().split()])
    assert cause(report)[:2] == ("growth", "copied")
    assert sum(row["bytes"] for row in report["account"]["rows"]
               if row["kind"] != "files") == approx(shares, rel=0.15)


def test_an_idle_process_on_tcmalloc_gets_an_answer(shape):
    target = shape("idle", env={"LD_PRELOAD": "libtcmalloc_minimal.so.4"})
    assert "tcmalloc" in Path(f"/proc/{target.pid}/maps").read_text()
    report = hunt(target, duration="1s")
    assert report["account"]["bytes"] == approx(kernels_figure(target.pid, "Rss"), rel=0.05)


@pytest.mark.stock
def test_a_go_program_is_answered_from_the_counters(start):
    shutil.copy(DATA / "programs/hunts/kept_slices.go", ".")
    output_of("go", "build", "kept_slices.go")
    report = hunt(ready(start("./kept_slices")), "--fail-on", "leak", duration="5s", status=1)
    assert cause(report) == ("growth", "collector", "Go")
    hunt(ready(start("./kept_slices")), duration="1s")
    assert rate_of(report) == approx(50 * 64 * KIB, rel=RATE_MARGIN)


@pytest.mark.stock
def test_a_compiler_traced_from_its_start_does_not_leak():
    source = DATA / "programs/hunts/shapes_of_growth.c"
    said = perf_leak("hunt", "--format=json", "--", "gcc", "-O2", "-c", source)
    assert cause(balanced(json.loads(said.stdout)))[0] != "leak"


def test_a_job_that_loses_a_few_large_blocks_leaks():
    Path("job.c").write_text("""
        #include <stdlib.h>
        #include <time.h>
        void *volatile sink;
        int main(void) {
            for (int i = 1; i <= 20; i++)
                for (sink = malloc(100000); clock() < i * CLOCKS_PER_SEC / 10;) {}
        }""")
    output_of("gcc", "job.c", "-o", "job")
    perf_leak("hunt", "--fail-on", "leak", "--", "./job", status=3)


@not_on_arm64("there is no sampling")
def test_the_samplers_memory_is_left_out(shape):
    report = hunt(shape("untouched"), "--sample", "16K", duration="1s")
    assert "shared" not in [row["kind"] for row in report["account"]["rows"]]
