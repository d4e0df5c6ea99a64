"""What Debian 13's perf and an arm64 machine wrote: see scripts/record-other-systems."""
import gzip
import json
import re
from pathlib import Path

import pytest

from support.command import DATA, analyze, functions, perf_leak, unfreed_by_size
from support.recording import own_sizes, parse_books

RECORDINGS = DATA / "recordings"
TEXTS = ["perf-6.12", "perf-6.12-dsoff", "perf-6.12-stripped"]


def books_of(name):
    return own_sizes(parse_books((RECORDINGS / f"{name}.books").read_text().splitlines()))


@pytest.fixture
def of_perf_data():
    """The report of the recording from which the texts were printed, also as a file."""
    Path("data.json").write_bytes(gzip.decompress((RECORDINGS / "perf-6.12.json.gz").read_bytes()))
    return json.loads(Path("data.json").read_text())


def places(report):
    return {site["id"]: [(frame["module"], frame["offset"]) for frame in site["frames"]][0]
            for site in report["leaks_by_backtrace"] if site["largest"] >= 10000}


@pytest.mark.parametrize("name", TEXTS)
def test_text_with_addresses_has_the_sites_of_its_perf_data(name, of_perf_data):
    text = RECORDINGS / f"{name}.txt.gz"
    report = analyze(text)
    assert own_sizes(unfreed_by_size(report)) == books_of("perf-6.12") != {}
    assert all(site["complete"] for site in report["leaks_by_backtrace"]
               if site["largest"] >= 10000)
    assert not re.search(r"^(new|gone) ", perf_leak("diff", "data.json", text).stdout, re.MULTILINE)


def test_dsoff_gives_the_offsets_and_ids_of_the_perf_data(of_perf_data):
    report = analyze(RECORDINGS / "perf-6.12-dsoff.txt.gz")
    assert places(report) == places(of_perf_data) != {} and report["warnings"] == []


def test_an_address_is_not_passed_off_as_an_offset_nor_changes_the_report():
    text = gzip.decompress((RECORDINGS / "perf-6.12-stripped.txt.gz").read_bytes()).decode()
    moved = re.sub(r"\b(5[56]|7f)[0-9a-f]{2}(?=[0-9a-f]{8}\b)", r"\g<1>00", text)
    done, again = (perf_leak("analyze", "--by", "backtrace", stdin=form) for form in (text, moved))
    assert moved != text and done.stdout == again.stdout
    assert "+dsoff" in done.stderr and re.search(r"every_call\+0x\.\.\.\w{3}\b", done.stdout)


@pytest.mark.parametrize("name", ["record-arm64", "perf-arm64"])
def test_arm64_with_signed_return_addresses(name):
    report = analyze(RECORDINGS / f"{name}.data", "--symfs", RECORDINGS / "sysroot")
    assert own_sizes(unfreed_by_size(report)) == books_of(name) != {}
    for site in report["leaks_by_backtrace"]:
        assert site["largest"] < 10000 or {"step", "work"} <= set(functions(site))
