"""The walk and the search of `scan`, against a program's own books, mallinfo2 and Valgrind."""
import collections
import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.command import DATA
from support.recording import parse_books, ready, wait_until
from support.scan_reports import Scan, core, live, needs_ptrace

pytestmark = needs_ptrace
linkings = pytest.mark.parametrize("flags", [(), ("-static",)], ids=["shared", "static"])


def count_by_size(scan, key):
    counts = collections.Counter()
    for group in scan.groups:
        counts[group["size"]] += group[key]
    return +counts


def assert_as_booked(scan, books, most_unbooked=12, warnings=0):
    """The C library has a few blocks of its own, for its threads."""
    held = collections.Counter({size: books[size] for size in books if isinstance(size, int)})
    lost = collections.Counter({int(key[5:]): books[key] for key in books
                                if str(key).startswith("lost_")})
    found = count_by_size(scan, "blocks")
    assert count_by_size(scan, "unreachable_blocks") == lost
    assert not held + lost - found and (found - held - lost).total() <= most_unbooked
    assert len(scan.report["warnings"]) == warnings and not scan.report["partial"]


def assert_as_mallinfo2(scan, books):
    """mallinfo2 takes what the threads' caches keep for in use, and counts headers too."""
    totals = scan.totals
    assert totals["free_bytes"] == books["fordblks"] + books["cached"]
    headers = 8 * (totals["in_use_blocks"] + books["hblks"]) + books["leads"]
    ours = totals["in_use_bytes"] + headers
    arenas_and_caches = books["uordblks"] + books["hblkhd"] - books["cached"] - ours
    assert 0 < arenas_and_caches < 3 * 3000


@pytest.fixture
def known_heap(build, start):
    def start_it(*twists, flags=(), env=None):
        process = start(build("known_heap.c", *flags), *twists, env=env)
        books = parse_books(process.stdout)
        ready(process)
        return collections.namedtuple("Known", "pid books")(books["pid"], books)
    return start_it


@linkings
@pytest.mark.parametrize("source", [live, core])
@pytest.mark.parametrize("twist", ["plain", "large", "blocked_break", "split_regions", "in_child",
                                   "false_header"])
def test_every_block_is_found_and_the_totals_are_glibcs(known_heap, twist, source, flags):
    heap = known_heap(twist, flags=flags)
    scan = Scan(*source(heap))
    assert_as_booked(scan, heap.books)
    assert_as_mallinfo2(scan, heap.books)


def test_heads_and_cycles_are_told_from_what_hangs_off_them(known_heap):
    losses = Scan(*live(known_heap())).losses
    shapes = {(loss["shape"], loss["structures"], loss["blocks"]) for loss in losses}
    assert shapes == {("head", 1, 100), ("cycle", 20, 40), ("head", 1, 1)} and len(losses) == 4


@pytest.mark.parametrize("twist, most_unbooked", [("own_sbrk", 12), ("second_libc", 30)])
def test_a_heap_that_is_shared_with_others(known_heap, twist, most_unbooked):
    heap = known_heap(twist)
    assert_as_booked(Scan(*live(heap)), heap.books, most_unbooked)


@pytest.mark.parametrize("setting", ["arena_max=1", "tcache_count=0", "mxfast=0", "perturb=165",
                                     "top_pad=8000000", "hugetlb=1", "mmap_max=5"])
def test_however_malloc_is_tuned(known_heap, setting):
    heap = known_heap(env={"GLIBC_TUNABLES": f"glibc.malloc.{setting}"})
    assert_as_booked(Scan(*live(heap)), heap.books)


@pytest.mark.parametrize("system", ["glibc-2.28", "glibc-2.41", "arm64"])
def test_a_core_of_another_system(system):
    Path("core").write_bytes(gzip.decompress((DATA / f"cores/{system}.core.gz").read_bytes()))
    books = parse_books((DATA / f"cores/{system}.books").read_text().splitlines())
    scan = Scan("--core", "core", "--symfs", ".")
    assert_as_booked(scan, books, warnings=1)
    assert "some variables and types have no names" in scan.report["warnings"][0]
    assert_as_mallinfo2(scan, books)


@pytest.mark.parametrize("twist, cause", [("overflow", "headers make no sense"),
                                          ("write_after_free", "a list of free blocks is broken"),
                                          ("strange_cache", "unknown layout")])
def test_a_heap_that_is_not_understood_accuses_nobody(known_heap, twist, cause):
    heap = known_heap(twist)
    scan = Scan(*live(heap))
    assert scan.report["partial"] and cause in " ".join(scan.report["warnings"])
    assert scan.totals["unreachable_blocks"] is None
    assert count_by_size(scan, "blocks")[3208] == heap.books["lost_3208"]


@linkings
@pytest.mark.parametrize("how", ["keep", "forget"])
def test_a_pointer_in_an_odd_place_holds_its_block(build, start, how, flags):
    process = start(build("odd_pointers.c", *flags), how)
    sizes = parse_books(process.stdout)
    lost = count_by_size(Scan(*live(process)), "unreachable_blocks")
    places = {place for place, size in sizes.items() if lost[size]}
    assert places == ({"dead_frame"} if how == "keep" else set(sizes))
    assert lost.total() == len(places)


@pytest.mark.parametrize("rest, stray", [(400, 0), (16, 0), (400, 2)])
def test_a_chunk_that_is_half_split_is_no_damage(build, start, rest, stray):
    process = ready(start(build("half_split.c"), rest, stray))
    wait_until(lambda: int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) > 2)  # spins
    scan = Scan(*live(process))
    assert scan.report["warnings"] == []
    assert count_by_size(scan, "unreachable_blocks") == {5000: 1}


@pytest.mark.long
def test_threads_that_never_rest_lose_nothing_more(build, start):
    process = start(build("heap_churn.c"), 4)
    assert all(process.stdout.readline() for _ in range(4))
    for _ in range(30):
        scan = Scan(*live(process))
        lost = count_by_size(scan, "unreachable_blocks")
        assert set(lost) == {77000} and 8 <= lost[77000] <= 10 and scan.report["warnings"] == []


def test_threads_that_come_and_go_lose_nothing(build, start):
    process = start(build("hunts/thread_per_connection.c"))
    first = set()

    def first_threads_have_ended():
        now = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
        first.update(now if len(first) < 300 else ())
        return len(first) >= 300 and not first & now
    wait_until(first_threads_have_ended)
    for _ in range(20):
        scan = Scan(*live(process))
        assert scan.totals["unreachable_blocks"] == 0 and scan.report["warnings"] == []


def lost_by_valgrind(command, text):
    said = subprocess.run(["valgrind", "--leak-check=summary", *command], input=text, text=True,
                          capture_output=True).stderr
    counts = re.findall(r"(?:definitely|indirectly) lost: [\d,]+ bytes in ([\d,]+) blocks", said)
    assert counts or "no leaks are possible" in said, said
    return sum(int(count.replace(",", "")) for count in counts)


@pytest.mark.parametrize("command, line", [
    (["jq", "--unbuffered", 'ltrimstr("x")'], "1"),
    (["jq", "--unbuffered", "[., tostring] | length"], "1"),
    (["sqlite3"], "select hex(randomblob(50));"),
    (["sed", "-u", "s/[0-9]\\+/x/"], "a 12"),
    (["bash"], "x=$((x + 1)); list[x]=$x; echo $x"),
])
@pytest.mark.stock
def test_stock_programs_lose_what_valgrind_says(start, command, line):
    """Valgrind looks at their end, by when they may have lost more."""
    if not shutil.which("valgrind") or not shutil.which(command[0]):
        pytest.skip(f"needs valgrind and {command[0]}")
    process = start(*command)
    for _ in range(300):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline()
    confirmed = lost_by_valgrind(command, f"{line}\n" * 300)
    assert confirmed - 12 <= Scan(*live(process)).totals["unreachable_blocks"] <= confirmed
