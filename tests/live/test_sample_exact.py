"""What `record --sample` and `--size` find. `--size` is exact, and takes the same paths."""
import json
import os
import subprocess

import pytest

from support.attaching import LIBRARIES, changed_code, library, preloading
from support.command import analyze, functions, perf_leak, site_in, unfreed_by_size
from support.recording import (Recorder, assert_exact, do_work, ready, record_attached,
                               record_command, wait_until)
from support.servers import loaded_nginx
from support.skips import not_on_arm64
from support.tracing import output_of

pytestmark = [pytest.mark.usefixtures("uprobes"), not_on_arm64("there is no sampling")]

OWN_SIZES = ("--size", "10000-1M")
LINKINGS = {
    "glibc": ("gcc",),
    "static glibc": ("gcc", "-static"),
    "static-pie glibc": ("gcc", "-static-pie"),
    "musl": ("musl-gcc",),
    "static musl": ("musl-gcc", "-static"),
    "static jemalloc": ("gcc", "-l:libjemalloc_pic.a", "-lm"),
    **{name: ("gcc", "LIBRARY") for name in LIBRARIES},
}


@pytest.fixture(params=LINKINGS)
def link(request, build):
    compiler, *flags = LINKINGS[request.param]
    flags = [library(request.param) if flag == "LIBRARY" else flag for flag in flags]
    return lambda source: build(source, *flags, compiler=compiler)


def test_every_function_is_exact(link, start):
    books, said = record_attached(start, start(link("every_call.c"), 3, 2000), *OWN_SIZES)
    assert "changes the allocator's code" in said
    report = assert_exact(books)
    assert report["totals"]["allocations"] == books["allocations"]
    assert report["totals"]["unknown_frees"] == 0
    assert {functions(site)[0] for site in report["leaks_by_backtrace"]} <= {"allocate",
                                                                             "through_pointer"}


def test_a_command_is_sampled_from_its_start(link):
    books, _ = record_command(*OWN_SIZES, "--", link("every_call.c"), 2, 500)
    assert_exact(books, ignored_sizes=[72704, 73728])


def test_no_other_size_is_traced(build, start):
    target = start(build("every_call.c"), 2, 3000)
    books, _ = record_attached(start, target, "--size", "10008-10016")
    report = analyze("perf.data")
    assert unfreed_by_size(report) == {size: books[size] for size in books.keys() & {10008, 10016}}
    assert report["totals"]["missed_frees"] == 0 and report["trace"]["sample_bytes"] is None


@pytest.mark.long
def test_a_block_has_one_chance_whichever_functions_it_passes(link, start):
    """1,200 samples each are within 15% at five sigmas; two chances would double a figure."""
    record_attached(start, start(link("known_leaks.c"), 20000), "--sample", "16K")
    report = analyze("perf.data")
    assert report["warnings"] == [] and len(report["leaks_by_backtrace"]) == 6
    for site in report["leaks_by_backtrace"]:
        assert site["bytes"] == pytest.approx(20_000_000, rel=0.15), functions(site)
        assert site["blocks"] == pytest.approx(20_000, rel=0.15)


@pytest.mark.long
def test_the_intervals_of_real_runs_cover_the_truth(build):
    """Of 360, 95% is 342, and fewer than 323 or more than 357 come once in 50,000 times."""
    covered = 0
    for _ in range(60):
        record_command("--sample", "64K", "--", build("known_leaks.c"), 2000)
        covered += sum(site["bytes_low"] <= 2_000_000 <= site["bytes_high"]
                       for site in analyze("perf.data")["leaks_by_backtrace"])
    assert 323 <= covered <= 357


@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
@pytest.mark.parametrize("allocator", ["glibc", "static jemalloc", *LIBRARIES])
def test_new_and_delete_and_bad_alloc(build, start, allocator, call_graph):
    throws = allocator != "mimalloc"  # Debian builds it as C, and then it aborts instead
    flags = ["-l:libjemalloc_pic.a"] * (allocator == "static jemalloc")
    target = start(build("operators.cc", "-fno-omit-frame-pointer", *flags), *["throw"] * throws,
                   env=preloading(allocator))
    books, _ = record_attached(start, target, *OWN_SIZES, "--call-graph", call_graph)
    assert books["caught"] == 40 * throws and books["misaligned"] == 0
    report = assert_exact(books)
    if allocator != "glibc":
        assert {functions(site)[0] for site in report["leaks_by_backtrace"]} == {"one_round"}


def test_perf_reads_it_and_its_text_gives_the_same(build, start, perf):
    record_attached(start, start(build("known_leaks.c"), 2000), "--sample", "16K")
    whole, text = analyze("perf.data"), analyze(stdin=output_of("perf", "script"))
    assert text["trace"]["sample_bytes"] == 16384
    assert text["totals"]["unfreed_bytes"] == whole["totals"]["unfreed_bytes"] > 0
    assert functions(site_in(text, "by_calloc"))[:2] == ["by_calloc", "main"]


@pytest.mark.long
def test_a_full_table_is_reported(start):
    code = ("print('ready', flush=True); input(); kept = [bytes(40) for _ in range(1_200_000)];"
            "print('done', flush=True); input()")
    target = start("/usr/bin/python3", "-c", code, env={"PYTHONMALLOC": "malloc"})
    _, said = record_attached(start, target, "--size", 73, "--call-graph", "none")
    assert "table was full" in said
    assert "table was full" in perf_leak("analyze", "--fail-on", "loss", status=3).stderr


def test_what_cannot_be_sampled_is_reported(start):
    code = ("import ctypes; c = ctypes.CDLL(None); print('ready', flush=1); input();"
            "c.malloc(10008); c.mi_strdup(b'text'); print('done', flush=1); input()")
    target = start("/usr/bin/python3", "-c", code, env={"LD_PRELOAD": library("libmimalloc")})
    record_attached(start, target, "--size", 10008)
    assert any("cannot be sampled" in warning for warning in analyze("perf.data")["warnings"])


@pytest.mark.parametrize("option, advice", [("--sample=1G", "give --sample fewer bytes"),
                                            ("--size=12345", "No block of the sizes given")])
def test_a_command_that_ends_without_a_sample_gets_advice(option, advice):
    assert "says what to try" in perf_leak("record", option, "--", "true").stderr
    assert advice in perf_leak("analyze", "perf.data", status=1).stderr


def test_children_are_sampled_and_an_exec_is_reported(build, start):
    books, said = record_attached(start, start(build("family.c")), *OWN_SIZES)
    report = analyze("perf.data")
    assert unfreed_by_size(report)[10016] == books[10016] and 10032 not in unfreed_by_size(report)
    assert "began by exec" in said


def test_forked_children_have_luck_of_their_own(start):
    code = ("import ctypes, os; c = ctypes.CDLL(None); print('ready', flush=1); input()\n"
            "c.malloc(1)\n"
            "for _ in range(40):\n"
            "    if os.fork() == 0: c.malloc(700_008); os._exit(0)\n"
            "    os.wait()\n"
            "print('done', flush=1); input()")
    record_attached(start, start("/usr/bin/python3", "-c", code), "--sample", "1M")
    [site] = [site for site in analyze("perf.data")["leaks_by_backtrace"]
              if site["largest"] == 700008]
    assert 4 <= site["samples"] <= 36


@pytest.mark.long
def test_a_hunt_proves_the_leak_of_a_busy_program(build, start):
    target = start(build("hunts/busy.c"), stdout=subprocess.DEVNULL)
    print(10**11, file=target.stdin, flush=True)
    wait_until(lambda: int(open(f"/proc/{target.pid}/statm").read().split()[1]) > 500)
    hunted = perf_leak("hunt", "-p", target.pid, "--sample=128K", "--format=json")
    report = json.loads(hunted.stdout)
    first = report["findings"][0]
    assert (first["name"], first["verdict"]) == ("lose", "leak")
    assert first["unreachable_bytes"] > 0.8 * first["bytes"]
    assert changed_code(target.pid) == []


@pytest.mark.long
def test_a_busy_target_is_told_of_sampling(endless):
    assert "--sample 512K" in perf_leak("record", "-p", endless.pid, "--duration=2s").stderr
    assert "--sample 512K" in perf_leak("hunt", "-p", endless.pid, "--duration=3s").stdout


def test_the_size_that_a_scan_finds_leads_to_its_stack(build, start):
    target = start(build("hunts/busy.c"))
    print(10**7, file=target.stdin, flush=True)
    target.stdout.readline()
    sizes = perf_leak("scan", "-p", target.pid).stdout.split("--size ")[1].split()[0]
    recorder = Recorder(start, "-p", target.pid, "--size", sizes)
    print(10**7, file=target.stdin, flush=True)
    target.stdout.readline()
    recorder.stop()
    [finding] = analyze("perf.data")["findings"]
    assert (finding["name"], finding["blocks"]) == ("lose", 10**7 // 2000)


def test_a_prefork_service(start):
    with loaded_nginx() as (master, client):
        children = f"/proc/{master.pid}/task/{master.pid}/children"
        wait_until(lambda: len(open(children).read().split()) == 2)
        perf_leak("record", "-p", master.pid, "--tree", "--sample=16K", "--duration=2s")
        report = analyze("perf.data")
        assert report["totals"]["allocations"] > 0 and report["growth"]["leaks"] == 0
        assert report["warnings"] == [] and client.poll() is None
        assert all(changed_code(process["pid"]) == [] for process in report["trace"]["processes"])


@pytest.mark.stock
def test_redis_keeping_scripts_under_load(build, start):
    version = output_of("redis-server", "--version").split("v=")[1].split(".")[:2]
    if list(map(int, version)) >= [7, 4]:
        pytest.skip("since 7.4 Redis evicts the scripts of EVAL")
    server = start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                   stdout=subprocess.DEVNULL)
    wait_until(lambda: os.path.exists("socket"))
    client = start(build("redis_load.c"), "socket", "scripts")
    recorder = Recorder(start, "--pid", server.pid, "--sample", "16K")

    def count_scripts():
        info = output_of("redis-cli", "-s", "socket", "info", "memory")
        return int(info.split("number_of_cached_scripts:")[1].split()[0])

    enough = count_scripts() + 8000
    wait_until(lambda: count_scripts() > enough, seconds=200)
    recorder.stop()
    report = analyze("perf.data")
    first = report["findings"][0]
    sites = [site for site in report["leaks_by_backtrace"] if site["finding"] == first["id"]]
    # luaCreateFunction makes the script, and its caller the script's name. Both are kept, and the
    # samples decide whether they are one finding.
    assert first["verdict"] == "leak" and "evalGenericCommand" in functions(first)
    assert any("luaCreateFunction" in functions(site) for site in sites)
    assert client.poll() is None


@pytest.mark.parametrize("options, complaint", [
    ("--sample 0", "from 1 B to 1.0 GiB, not `0`"), ("--sample 2G", "to 1.0 GiB, not `2G`"),
    ("--size 9-8", "such as 41-56, not `9-8`"), ("--size 8-", "such as 41-56, not `8-`"),
    ("--size x", "such as 41-56, not `x`"), ("--sample 1K --size 8", "either --sample or --size"),
    ("--sample 1K --probes mmap", "a recording of their own"),
    ("--pair a:b --size 8", "a recording of their own")])
@pytest.mark.parametrize("command", ["record", "hunt"])
def test_wrong_options(command, options, complaint):
    assert complaint in perf_leak(command, *options.split(), "--", "true", status=2).stderr


def test_marks_count_the_cycles(build, start):
    target = ready(start(build("known_leaks.c"), 2000))
    recorder = Recorder(start, "--pid", target.pid, "--sample", "4K", "--mark", "by_malloc")
    do_work(target)
    recorder.stop()
    assert analyze("perf.data")["growth"]["cycles"] == 2000
