"""The hard cases of pairing, each with its known answer."""
import csv

import pytest

from support.command import DATA, analyze

with open(DATA / "cases/expected.tsv") as table:
    CASES = list(csv.DictReader(table, delimiter="\t"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case):
    totals = analyze(DATA / "cases" / case["file"])["totals"]
    assert totals["unfreed_blocks"] == int(case["unfreed_blocks"]), case["why"]
    assert totals["unfreed_bytes"] == int(case["unfreed_bytes"]), case["why"]


def test_calls_in_progress_and_older_blocks_are_counted():
    totals = analyze(DATA / "cases/attached-late.txt")["totals"]
    assert (totals["unpaired_returns"], totals["unpaired_entries"]) == (1, 1)
    assert totals["unknown_frees"] == 2


def test_a_block_without_its_pointer_is_warned_of():
    report = analyze(DATA / "cases/second-site.txt")
    assert report["totals"]["untracked_allocations"] == 1
    assert any("posix_memalign" in warning for warning in report["warnings"])
