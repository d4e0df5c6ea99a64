"""What a trace alone makes of programs with known answers. Each one's first comment has its own."""
import pytest

from support.command import analyze, cause, functions
from support.hunts import Hunt, from_corpus


def hunt(case, seconds=None):
    """A window that ends before the trace does leaves the scans out."""
    trace = from_corpus(case)
    end = seconds or analyze(*trace)["trace"]["duration"] - 0.001
    return Hunt(*trace, "--to", f"{end:.6f}")


def test_a_stack_for_each_block_is_one_leak():
    found = hunt("many_stacks")
    [leak] = found.findings
    assert (leak["name"], leak["verdict"]) == ("lose", "leak")
    assert len(leak["sites"]) == leak["blocks"]
    found.assert_steady(leak, 64)


def test_the_blocks_of_one_operation_are_one_finding():
    found = hunt("cycle_and_map")
    assert [leak["name"].split("(")[0] for leak in found.leaks] == ["open_session", "audit"]
    assert [len(leak["sites"]) for leak in found.leaks] == [5, 2]


@pytest.mark.parametrize("name", ["ring_beside_leak", "ring_of_one_block"])
def test_a_full_ring_neither_leaks_nor_hides_a_leak(name):
    found = hunt(name)
    assert found.leaks == found.findings[:1] and found.leaks[0]["name"] == "lose"
    found.assert_steady(found.leaks[0], 11)


def test_garbage_with_the_same_stack():
    """Beside the strings, the array that keeps them may count."""
    found = hunt("ruby_garbage")
    [strings] = [row for row in found.report["leaks_by_size"] if row["size"] == 1005]
    pace = strings["bytes"] / found.report["trace"]["duration"]
    assert found.leaks[0]["smallest"] <= 1005 <= found.leaks[0]["largest"]
    assert sum(leak["bytes_per_second"] for leak in found.leaks) == pytest.approx(pace, rel=0.2)


def test_a_stack_that_the_jit_changes():
    found = hunt("node_jit")
    [leak] = found.leaks
    buffers = [site for site in found.report["leaks_by_backtrace"]
               if site["smallest"] == site["largest"] == 16384]
    assert buffers and all(site["finding"] == leak["id"] for site in buffers)
    pace = sum(site["bytes"] for site in buffers) / found.report["trace"]["duration"]
    assert leak["bytes_per_second"] == pytest.approx(pace, rel=0.2)


def test_fragmentation_is_no_leak():
    found = hunt("fragmentation")
    assert found.findings and not found.leaks and cause(found.report)[:2] == ("growth", "free")


def test_one_burst_is_no_leak():
    found = hunt("one_burst")
    assert [finding["bytes"] for finding in found.findings] == [80] and not found.leaks


def test_a_rare_large_leak_leads_as_undecided():
    found = hunt("leaked_before_attach", seconds=5)
    first = found.findings[0]
    assert first["verdict"] == "undecided" and "load_plugin" in functions(first)
    assert cause(found.report)[0] == "undecided"


def test_growth_outside_the_heap():
    report = hunt("grows_outside_malloc").report
    assert cause(report) == ("growth", "mapped", None)
    assert report["conclusion"]["bytes_per_second"] == pytest.approx(10 << 20, rel=0.1)


def test_growth_in_pythons_pools():
    found = hunt("python_dict")
    assert cause(found.report) == ("growth", "collector", "CPython")
    assert "PYTHONMALLOC=malloc" in found.words
