"""Running programs with known answers (programs/hunts), attached to as a user would. Each one's
first comment has its answer."""
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import tracing
from support.command import DATA, analyze, functions, perf_leak

pytestmark = pytest.mark.usefixtures("uprobes")

HUNTS = DATA / "programs/hunts"
# These mostly sleep, so they are recorded at once, each for so many seconds after a warm-up.
STEADY = {"cycle_and_map.cc": (1, 5), "fragmentation.c": (1, 5), "leaked_before_attach.c": (1, 5),
          "many_stacks.c": (1, 5), "ring_beside_leak.c": (1, 5), "ring_beside_leak.c one": (1, 5),
          "garbage_shares_stack.rb": (6, 10), "jit_splits_stack.js": (6, 10),
          "python_dict.py": (6, 10)}
INTERPRETERS = {".rb": "ruby", ".js": "node", ".py": "/usr/bin/python3"}


def attach(trace, command, warm_up, seconds):
    with subprocess.Popen(command) as target:
        try:
            time.sleep(warm_up)
            perf_leak("record", "--pid", target.pid, "--duration", f"{seconds}s", "-o", trace,
                      env={**os.environ, "PERF_LEAK_GROUP": tracing.GROUP})
        finally:
            target.kill()
    return trace


def command_for(build, hunt):
    source, *arguments = hunt.split()
    interpreter = INTERPRETERS.get((HUNTS / source).suffix)
    return [interpreter, HUNTS / source] if interpreter else [build(HUNTS / source, "-O1"),
                                                              *arguments]


@pytest.fixture(scope="module")
def steady_traces(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hunts")
    commands = {hunt: command_for(build, hunt) for hunt in STEADY if not tracing.why_no_tracing()}
    with ThreadPoolExecutor(len(STEADY)) as pool:
        return {hunt: pool.submit(attach, folder / hunt, command, *STEADY[hunt])
                for hunt, command in commands.items() if shutil.which(command[0])}


class Hunt:
    def __init__(self, trace):
        self.report = analyze(trace)
        self.findings = self.report["findings"]
        self.leaks = [finding for finding in self.findings if finding["verdict"] == "leak"]
        self.text = perf_leak("analyze", trace, "--fail-on", "leak",
                              status=3 if self.leaks else 0).stdout
        self.words = " ".join(self.text.split())
        assert len(self.text.splitlines()) <= 45

    def assert_steady(self, leak, size):
        """All its blocks leaked, at an even pace."""
        assert leak["smallest"] == leak["largest"] == size, self.text
        pace = leak["blocks"] * size / self.report["trace"]["duration"]
        assert leak["bytes_per_second"] == pytest.approx(pace, rel=0.2)


@pytest.fixture
def hunt(steady_traces):
    return lambda name: (Hunt(steady_traces[name].result()) if name in steady_traces
                         else pytest.skip("its interpreter is not installed"))


@pytest.fixture
def hunt_alone(build):
    """One recorder's setting up delays another's, and the birth of any traced thread."""
    return lambda name, *times: Hunt(attach("perf.data", command_for(build, name), *times))


def test_a_stack_for_each_block_is_one_leak(hunt):
    found = hunt("many_stacks.c")
    [leak] = found.findings
    assert (leak["name"], leak["verdict"]) == ("lose", "leak")
    assert len(leak["sites"]) == leak["blocks"]
    found.assert_steady(leak, 64)


def test_the_blocks_of_one_operation_are_one_finding(hunt):
    found = hunt("cycle_and_map.cc")
    assert [leak["name"].split("(")[0] for leak in found.leaks] == ["open_session", "audit"]
    assert [len(leak["sites"]) for leak in found.leaks] == [5, 2]


@pytest.mark.parametrize("name", ["ring_beside_leak.c", "ring_beside_leak.c one"])
def test_a_full_ring_neither_leaks_nor_hides_a_leak(hunt, name):
    found = hunt(name)
    assert found.leaks == found.findings[:1] and found.leaks[0]["name"] == "lose"
    found.assert_steady(found.leaks[0], 11)


def test_a_thread_for_each_request(hunt_alone):
    found = hunt_alone("thread_per_request.c", 0.2, 2)
    assert [leak["name"] for leak in found.leaks] == ["serve"]
    assert found.report["totals"]["unknown_frees"] == 0
    found.assert_steady(found.leaks[0], 55)


def test_a_child_for_each_request(hunt_alone):
    found = hunt_alone("fork_per_request.c", 0.2, 2)
    [leak] = found.leaks
    assert leak["name"] == "remember"
    found.assert_steady(leak, 1000)
    assert found.report["totals"]["peak_bytes"] <= leak["bytes"] + 30000 + 2 * 64


def test_garbage_with_the_same_stack(hunt):
    """Beside the strings, the array that keeps them may count."""
    found = hunt("garbage_shares_stack.rb")
    [strings] = [row for row in found.report["leaks_by_size"] if row["size"] == 1005]
    pace = strings["bytes"] / found.report["trace"]["duration"]
    assert found.leaks[0]["smallest"] <= 1005 <= found.leaks[0]["largest"]
    assert sum(leak["bytes_per_second"] for leak in found.leaks) == pytest.approx(pace, rel=0.2)


def test_a_stack_that_the_jit_changes(hunt):
    found = hunt("jit_splits_stack.js")
    [leak] = found.leaks
    buffers = [site for site in found.report["leaks_by_backtrace"]
               if site["smallest"] == site["largest"] == 16384]
    assert buffers and all(site["finding"] == leak["id"] for site in buffers)
    pace = sum(site["bytes"] for site in buffers) / found.report["trace"]["duration"]
    assert leak["bytes_per_second"] == pytest.approx(pace, rel=0.2)


def test_fragmentation_is_no_leak(hunt):
    found = hunt("fragmentation.c")
    assert found.findings and not found.leaks and "points to fragmentation" in found.words


def test_one_burst_is_no_leak(hunt_alone):
    found = hunt_alone("one_burst.c", 0.5, 3.5)
    assert [finding["bytes"] for finding in found.findings] == [80] and not found.leaks


def test_a_rare_large_leak_leads_as_undecided(hunt):
    found = hunt("leaked_before_attach.c")
    first = found.findings[0]
    assert first["verdict"] == "undecided" and "load_plugin" in functions(first)
    assert "Nothing grows" not in found.text


def test_growth_outside_the_heap(hunt_alone):
    found = hunt_alone("grows_outside_malloc.c", 3, 3.5)
    rate = re.search(r"RSS grew by .* \((.*) MiB/s\), outside what was traced", found.words)
    assert 5 < float(rate[1]) < 10.5 and "Nothing grows" not in found.words


def test_growth_in_pythons_pools(hunt):
    words = hunt("python_dict.py").words
    assert "outside what was traced" in words and "PYTHONMALLOC=malloc" in words
    assert "Nothing grows" not in words
