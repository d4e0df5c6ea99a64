"""Real recordings, against the books that the traced program kept."""
import gzip
import hashlib

import pytest

from support.command import DATA, analyze, functions, perf_leak, site_in, unfreed_by_size
from support.recording import own_sizes, parse_books

RECORDINGS = DATA / "recordings"
NAMES = ["perf-file", "perf-pipe", "perf-zstd-dwarf", "record-v1"]


def books_of(name):
    return parse_books((RECORDINGS / f"{name}.books").read_text().splitlines())


@pytest.mark.parametrize("from_pipe", [False, True], ids=["named", "piped"])
@pytest.mark.parametrize("name", NAMES)
def test_blocks_agree_with_the_books(name, from_pipe):
    trace = RECORDINGS / f"{name}.data"
    report = analyze(stdin=trace.read_bytes()) if from_pipe else analyze(trace)
    books = books_of(name)
    assert own_sizes(unfreed_by_size(report)) == own_sizes(books) != {}
    assert report["totals"]["failed_allocations"] == books["failures"]
    assert report["trace"]["lost_events"] == 0 and not report["trace"]["truncated"]


@pytest.mark.parametrize("name", ["perf-file", "perf-zstd-dwarf"])
def test_frames_get_their_names_from_a_sysroot(name):
    report = analyze(
        RECORDINGS / f"{name}.data", "--symfs", RECORDINGS / "sysroot", "--size", 10000
    )
    assert [functions(site)[:3] for site in report["leaks_by_backtrace"]] == [
        ["allocate", "step", "work"]
    ]


def test_the_input_is_left_alone():
    trace = RECORDINGS / "perf-file.data"
    before = hashlib.sha256(trace.read_bytes()).digest()
    perf_leak("analyze", trace)
    perf_leak("analyze", trace, "-o", trace, status=1)
    assert hashlib.sha256(trace.read_bytes()).digest() == before


def test_the_bundled_jq_leak():
    lines_fed = 500
    report = analyze(stdin=gzip.decompress((RECORDINGS / "jq.txt.gz").read_bytes()))
    assert (unfreed_by_size(report)[24], unfreed_by_size(report)[52]) == (lines_fed, lines_fed)
    site = site_in(report, "jv_invalid_with_msg")
    assert (site["verdict"], site["bytes_per_cycle"]) == ("leak", pytest.approx(24, abs=0.1))
