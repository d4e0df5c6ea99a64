"""What `analyze` makes of the scan in a recording. The histories and their scans are made up."""
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import scans
from support.command import DATA, analyze, cause, perf_leak
from support.page import facts
from support.perfdata import CODE, PerfData
from support.scans import LOST, Blocks

SECOND = 10**9
START = 100 * SECOND
END = START + 10 * SECOND
SAMPLE = DATA / "recordings/record-scan-v1.data"


class History:
    """Ten seconds of a process that is at work all the time."""

    def __init__(self, launched=False):
        self.perf = PerfData()
        self.events = [(0, [self.perf.comm(START - 1, "app", is_exec=launched)])]
        self.next_address = 0x10000
        for time in range(START, END, SECOND // 10):
            self.events.append((time, self.perf.malloc(time, 8, 0x100)
                                + self.perf.free(time + 2, 0x100)))

    def keep(self, site, sizes, seconds, pid=700):
        """Allocates a block at each of those times, and returns their addresses."""
        self.perf.pid, addresses = pid, []
        for number, at in enumerate(seconds):
            time = START + int(at * SECOND) + 10 * site
            size = sizes[number % len(sizes)] if isinstance(sizes, list) else sizes
            chain = (CODE + 0x1000 * site,)
            self.events.append((time, self.perf.malloc(time, size, self.next_address, chain=chain)))
            addresses.append(self.next_address)
            self.next_address += 0x1000
        return tuple(addresses)

    def data(self, *stored):
        ordered = [record for _, records in sorted(self.events) for record in records]
        return self.perf.pipe(ordered + scans.records(b"".join(stored)))

    def write(self, *stored):
        Path("perf.data").write_bytes(self.data(*stored))

    def report(self, *kinds, **options):
        self.write(scans.scan(700, END, list(kinds), **options))
        return analyze("perf.data")


def steadily(count):
    return [10 * number / count for number in range(count)]


def summary(*arguments, **options):
    return perf_leak("analyze", "perf.data", *arguments, **options).stdout


def by_size(report):
    return {finding["smallest"]: finding for finding in report["findings"]}


def test_what_is_lost_and_growing_comes_before_a_faster_leak_that_is_held():
    history = History()
    held, lost = history.keep(1, 1000, steadily(200)), history.keep(2, 50, steadily(100))
    report = history.report(Blocks(1000, "audit_log", held), Blocks(56, LOST, lost[:-2]),
                            Blocks(56, "latest", lost[-2:], type="Session"))
    assert [(found["smallest"], found["verdict"], found["unreachable_bytes"], found["holder"],
             found["older_bytes"]) for found in report["findings"]] == [
        (50, "leak", 98 * 50, None, 0), (1000, "leak", 0, "audit_log", 0)]
    assert report["scan"]["totals"]["unreachable_bytes"] == 98 * 56
    assert re.search(r"#1 .*\n.*\n    lost: nothing points to 98 of its 100 blocks\n(.*\n)+"
                     r"#2 .*\n.*\n    held by `audit_log`\n", summary())
    assert "would look the same" not in summary()


@pytest.mark.parametrize("launched, seconds, older, verdict", [
    (False, [3, 7], 0, "leak"),
    (False, [3], 0, "undecided"),
    (False, [3], 100, "leak"),
    (True, [0, 7], 0, "undecided"),
    (True, [0, 4, 7], 0, "leak"),
    (True, [0.001 * number for number in range(500)], 0, "one-off"),
])
def test_a_few_lost_blocks_are_a_leak_if_they_keep_coming(launched, seconds, older, verdict):
    history = History(launched)
    blocks = history.keep(1, 1000, seconds)
    assert history.report(Blocks(1000, "cache", blocks, older))["findings"][0]["verdict"] != "leak"
    [finding] = history.report(Blocks(1000, LOST, blocks, older))["findings"]
    assert (finding["verdict"] == "leak") == (verdict == "leak")
    if verdict == "leak":
        assert finding["reason"] == "unreachable"
        assert finding["bytes_per_second"] == pytest.approx(100 * len(seconds), rel=0.02)
    assert "lost: nothing points to" in summary("--fail-on", "unreachable", status=3)


def test_a_cache_that_main_held_is_no_leak_at_the_exit():
    history = History(launched=True)
    blocks = history.keep(1, 1000, [0.01 * number for number in range(780)])
    [finding] = history.report(Blocks(1000, LOST, blocks), at_exit=True)["findings"]
    assert (finding["verdict"], finding["unreachable_blocks"]) == ("bounded", 780)


def test_a_block_born_after_the_scan_does_not_take_the_fate_of_its_address():
    history = History()
    blocks = history.keep(1, 1000, steadily(100))
    history.write(scans.scan(700, START + 5 * SECOND, [Blocks(1000, LOST, blocks)]))
    assert "nothing points to any of its 50 scanned blocks" in summary()


def test_older_blocks_go_to_the_findings_that_they_are_like():
    history = History()
    one, other = history.keep(1, 99, steadily(300)), history.keep(2, 100, steadily(100))
    held = history.keep(3, 200, steadily(100))
    report = history.report(
        Blocks(104, LOST, one[1:] + other, older=399000),
        Blocks(104, "stray", one[:1], older=7777, type="Other"),
        Blocks(200, "table", held, older=5000), Blocks(200, "another", older=900, type="Other"),
        Blocks(4096, LOST, older=25600, type="Page"))
    assert {size: found["older_bytes"] for size, found in by_size(report).items()} == {
        99: 299000 * 104, 100: 100000 * 104, 200: 5000 * 200}
    assert "held by `table`; 976.6 KiB like these were there before" in summary()
    assert "like no finding: 100.0 MiB in 25,600 x 4.0 KiB Page." in summary()
    assert "139.6 MiB is lost" in summary()


def test_a_site_of_many_sizes_is_given_the_sizes_in_between():
    history = History()
    sizes = [104, 200, 296, 392]
    blocks = history.keep(1, sizes, steadily(100))
    report = history.report(*(Blocks(size, LOST, blocks[i::4]) for i, size in enumerate(sizes)),
                            Blocks(152, LOST, older=1000), Blocks(1000, LOST, older=3),
                            Blocks(168, LOST, older=50, type="Other"))
    assert report["findings"][0]["older_bytes"] == 152000


@pytest.mark.parametrize("count, attributed", [(30, 30), (300, 0)])
def test_slightly_larger_blocks_are_attributed_only_if_they_are_rare(count, attributed):
    history = History()
    blocks = history.keep(1, 100, steadily(100))
    report = history.report(Blocks(104, LOST, blocks, older=900), Blocks(120, LOST, older=count))
    assert report["findings"][0]["older_bytes"] == 900 * 104 + attributed * 120


def test_an_idle_process_still_shows_what_it_lost():
    history = History()
    history.events[1:] = []
    report = history.report(Blocks(1 << 16, LOST, older=8000))
    assert cause(report)[1] == "lost" and report["conclusion"]["bytes"] == 8000 << 16
    assert "\n500.0 MiB is lost: nothing points to it." in summary()
    for form in "text", "html", "columns", "folded":
        summary("--format", form, "--fail-on", "unreachable", status=3)


def test_one_leak_in_several_processes_is_added_up():
    history = History()
    blocks = {pid: history.keep(1, 100, steadily(50), pid) for pid in (700, 701, 702)}
    history.write(
        scans.scan(700, END, [Blocks(104, LOST, blocks[700], 10), Blocks(8, "table", older=1)]),
        scans.scan(701, END, [Blocks(8, "table", older=2), Blocks(104, LOST, blocks[701], 20)]),
        scans.failure(702, "it is <far> too large\033[2J"))
    report = analyze("perf.data")
    [finding] = report["findings"]
    assert (finding["scanned_blocks"], finding["unreachable_blocks"]) == (100, 100)
    assert finding["older_bytes"] == 30 * 104
    assert [process["pid"] for process in report["scan"]["processes"]] == [700, 701]
    assert [(row["size"], row["blocks"]) for row in report["scan"]["groups"]] == [
        (104, 130), (8, 3)]
    assert [(row["name"], row["blocks"]) for row in report["scan"]["holders"]] == [("table", 3)]
    assert r"Process 702 was not scanned: it is <far> too large\x1b[2J." in summary()
    assert analyze("perf.data", "--pid", 701)["scan"]["totals"]["unreachable_blocks"] == 70
    assert "scan failed" in perf_leak("analyze", "perf.data", "--pid", 702, "--fail-on",
                                      "unreachable", status=1).stderr


@pytest.mark.parametrize("lost_frees, unreachable", [(0, 100), (10, 100), (100, None)])
def test_without_a_walk_a_missing_free_is_not_called_lost(lost_frees, unreachable):
    history = History()
    blocks = history.keep(1, 100, steadily(100))
    history.events.append((END, [history.perf.lost(END, lost_frees)]))
    report = history.report(Blocks(100, LOST, blocks), traced_only=True)
    assert report["findings"][0]["unreachable_blocks"] == unreachable
    summary("--fail-on", "unreachable", status=3 if unreachable else 0)


def test_the_gate_follows_the_question_and_never_passes_without_a_scan():
    history = History()
    lost, held = history.keep(1, 100, [1]), history.keep(2, 200, steadily(50))
    history.report(Blocks(104, LOST, lost), Blocks(200, "log", held), Blocks(8, LOST, older=1))
    gate = ("--fail-on", "unreachable")
    assert "108 B in 2 blocks" in perf_leak("analyze", "perf.data", *gate, status=3).stderr
    summary(*gate, "--from", "2s")
    summary(*gate, "--size", 200)
    assert "--to leaves it out" in summary(*gate, "--to", "5s", status=1)
    history.write()
    assert "record --scan" in perf_leak("analyze", "perf.data", *gate, status=1).stderr
    report = analyze("perf.data")
    assert report["scan"] is None
    for key in "unreachable_bytes", "holder", "older_bytes":
        assert report["findings"][0][key] is None


@pytest.mark.parametrize("spoil, complaint", [
    (lambda scan: scan[:-5], "cut short"),
    (lambda scan: scans.framed(b"anything", version=3), "version 3"),
    (lambda scan: scan[:-1] + b"\x09", "damaged at its byte"),
    (lambda scan: scan.replace(scans.numbers(77777), scans.numbers(77778)), "do not add up"),
])
def test_a_bad_scan_costs_only_itself(spoil, complaint):
    history = History()
    blocks = history.keep(1, 100, steadily(50))
    history.write(spoil(scans.scan(700, END, [Blocks(104, LOST, blocks, older=77777)])))
    report = analyze("perf.data")
    assert report["scan"] is None and complaint in report["warnings"][0]
    assert report["findings"][0]["verdict"] == "leak"


def test_no_damage_to_a_scan_is_fatal():
    history = History()
    blocks = history.keep(1, 100, steadily(6))
    scan = scans.scan(700, END, [Blocks(104, LOST, blocks[:3], 5, "T"), Blocks(9, "x", blocks[3:])])

    def try_damage(seed):
        chance, data = random.Random(seed), bytearray(scan)
        data[seed] = chance.choice([0, 1, 2, 127, 255, data[seed] ^ 1])
        perf_leak("analyze", "--format", chance.choice(["text", "json", "html"]),
                  stdin=history.data(scan.replace(scans.numbers(700), scans.numbers(701)), data))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(try_damage, range(len(scan))))


def test_the_page_says_it_too_and_a_holders_name_stays_text(browser):
    history = History()
    name = "<img src=x onerror=alert(1)>\033"
    lost, held = history.keep(1, 100, steadily(50)), history.keep(2, 200, steadily(50))
    history.report(Blocks(104, LOST, lost), Blocks(200, name, held))
    assert "\033" not in summary()
    summary("--format", "html", "-o", "report.html")
    browser.open(Path("report.html").resolve())
    assert browser.texts("tr.finding .verdict") == ["leak, lost", "leak"]
    assert facts(browser)["Scan"] == "lost: nothing points to any of its 50 blocks"
    browser.all("tr.finding")[1].click()
    assert facts(browser)["Scan"] == r"held by <img src=x onerror=alert(1)>\x1b"


def test_the_sample_of_version_1():
    """hunts/cycle_and_map.cc: see its first comment."""
    lost, held = analyze(SAMPLE)["findings"][:2]
    assert lost["verdict"] == held["verdict"] == "leak"
    assert lost["unreachable_bytes"] > 0.95 * lost["bytes"] and lost["holder"] is None
    assert (held["unreachable_bytes"], held["holder"]) == (0, "audit_log")
    assert lost["older_bytes"] > 0 and held["older_bytes"] > 0


def hunted(before, end, later=None, age=1000, others=(0, 0), **options):
    """1,000 blocks are traced. The figures are the blocks of that size that `table` has in all at
    each scan, and `others` those of another holder at the first scan and at the last."""
    history = History()
    traced = history.keep(1, 104, steadily(1000))

    def own(time, moment, count, other):
        kinds = [Blocks(104, "table", older=count), Blocks(104, "other", older=other, type="x")]
        return scans.scan(700, time, kinds, moment=moment, age=age * SECOND, **options)

    history.write(
        scans.scan(700, END, [Blocks(104, "table", traced, end - 1000),
                              Blocks(104, "other", older=others[1], type="x")], **options),
        own(START, scans.BEFORE, before, others[0]),
        *[own(START + 200 * SECOND, scans.LATER, later, others[1])] if later else [])
    report = analyze("perf.data")
    return report, by_size(report)[104]


@pytest.mark.parametrize("counts, others, reason", [
    ((50000, 51000), (0, 0), "survivors-pile-up"),
    ((50000, 50010), (0, 0), "level-between-scans"),
    ((50000, 50200), (0, 0), "survivors-pile-up"),  # noise may have hidden the rest
    ((50000, 50000), (0, 1000), "survivors-pile-up"),  # the scan may have taken another path
    ((50000, 51000, 70000), (0, 0), "survivors-pile-up"),
    ((50000, 51000, 51100), (0, 0), "level-between-scans"),
    ((50000, 51000, 54000), (0, 0), "unconfirmed"),
    ((50000, 51000, 20000), (0, 0), "unconfirmed"),  # so large a change hides a small one
])
def test_the_scans_of_a_hunt_are_held_against_its_trace(counts, others, reason):
    report, finding = hunted(*counts, others=others)
    assert finding["reason"] == reason
    assert (cause(report)[0] == "steady") == (reason == "level-between-scans")
    seconds = 200 if len(counts) == 3 else 10
    gain = 104 * (counts[-1] - counts[0])
    assert report["scan"]["growth"]["interval"] == seconds
    assert [holder["bytes_per_second"] for holder in report["scan"]["holders"]
            if holder["name"] == "table"] == [pytest.approx(gain / seconds)]


@pytest.mark.parametrize("before, age, traced_only, is_batch", [
    (500, 3 * 86400, False, True), (500, 100, False, False), (10**7, 3 * 86400, False, False),
    (0, 3 * 86400, True, False)])
def test_a_holder_that_is_young_in_an_old_process_is_probably_a_batch(before, age, traced_only,
                                                                      is_batch):
    report, finding = hunted(before, before + 1000, before + 20000, age=age,
                             traced_only=traced_only)
    assert (finding["reason"] == "young-holder") == is_batch
    if is_batch:
        assert cause(report) == ("undecided", "held", "table")
        assert "3.0 days old" in finding["evidence"]


@pytest.mark.parametrize("holder, older, more, state", [
    ("table", 90, 10, "steady"), ("table", 90, 10000, "undecided"), (LOST, 90, 10, "leak"),
    ("table", 3000, 2, "undecided"), ("table", 3000, 1, "steady")])
def test_growth_that_only_the_scans_saw_is_told(holder, older, more, state):
    History().write(scans.scan(700, END, [Blocks(104, holder, older=older + more)]),
                    scans.scan(700, START, [Blocks(104, holder, older=older)], moment=scans.BEFORE))
    assert cause(analyze("perf.data")) == (state, "held" if holder else "lost", holder)
    summary("--fail-on", "leak", status=3 if holder is LOST else 0)


@pytest.mark.parametrize("holder, before, after, state", [
    ("thread 700", [], [300000], "steady"), ("thread 700", [], [300000, 40, 72], "steady"),
    ("table", [], [300000], "undecided"), ("thread 700", [], [300000, 310000], "undecided"),
    ("thread 700", [300000], [600000], "undecided"),
    ("thread 700", [310000], [310000, 300000], "undecided"),
    ("thread 700", [], [300000, *[4000] * 100], "undecided")])
def test_a_buffer_that_a_scan_caught_in_use_is_no_growth(holder, before, after, state):
    def kinds(sizes):
        return [Blocks(104, holder, older=30),
                *(Blocks(size, holder, older=sizes.count(size)) for size in sorted(set(sizes)))]

    History().write(scans.scan(700, END, kinds(after)),
                    scans.scan(700, START, kinds(before), moment=scans.BEFORE))
    assert cause(analyze("perf.data"))[0] == state


def test_one_more_lost_block_is_no_proof_but_forbids_an_acquittal():
    History().write(scans.scan(700, END, [Blocks(104, LOST, older=3)]),
                    scans.scan(700, START, [Blocks(104, LOST, older=2)], moment=scans.BEFORE))
    assert "may leak" in summary("--fail-on", "leak")


@pytest.mark.parametrize("is_alive", [False, True])
def test_a_process_that_lacks_its_later_scan_is_not_passed_over_in_silence(is_alive):
    kinds = [Blocks(104, "table", older=90)]
    History().write(
        *(scans.scan(pid, time, kinds, moment=moment) for pid in (700, 701)
          for time, moment in ((END, 0), (START, scans.BEFORE))),
        scans.scan(700, 2 * END, kinds, moment=scans.LATER),
        *[scans.scan(701, 2 * END, [], traced_only=True, moment=scans.LATER)] * is_alive)
    text = summary()
    assert ("is steady" in text) != is_alive
    assert f"leaves out 1 {'whose heap could not be scanned' if is_alive else 'that ended'}" in text


@pytest.mark.parametrize("version, limit", [(1, None), (2, 1 << 30)])
def test_the_sample_of_a_hunt(version, limit):
    report = analyze(DATA / f"recordings/record-hunt-v{version}.data")
    assert cause(report)[:2] == ("leak", "lost") and report["conclusion"]["limit_bytes"] == limit
    leak, *rest = report["findings"]
    assert (leak["verdict"], leak["smallest"], leak["largest"]) == ("leak", 11, 11)
    assert {(row["reason"], row["holder"]) for row in rest} == {("level-between-scans", "ring")}


@pytest.mark.parametrize("kinds, lost, held", [
    (["reachable"], 100, 0), (["possible"], 100, 0), (["definite"], 0, 300),
    (["indirect"], 0, 300), (["definite, reachable"], 0, 0), (["reachable", "definite"], 0, 0),
    (["all"], 0, 0), (["none"], 100, 300)])
def test_a_valgrind_rule_hides_only_its_kinds(kinds, lost, held):
    """One site loses every fourth block, and keeps the others."""
    history = History()
    blocks = history.keep(1, 64, steadily(400))
    kept = tuple(set(blocks) - set(blocks[::4]))
    history.report(Blocks(64, LOST, blocks[::4], 1000), Blocks(64, "table", kept))
    Path("rules").write_text("".join(
        f"{{\nknown\nMemcheck:Leak\nmatch-leak-kinds: {kind}\n...\n}}\n" for kind in kinds))
    options = ("perf.data", "--suppressions", "rules")
    report = analyze(*options)
    assert report["totals"]["unfreed_blocks"] == lost + held
    assert report["totals"]["suppressed_blocks"] == 400 - lost - held
    assert sum(rule["blocks"] for rule in report["suppressions"]) == 400 - lost - held
    assert [(finding["blocks"], finding["unreachable_blocks"], finding["bytes_per_second"])
            for finding in report["findings"]] == [
        (lost + held, lost, pytest.approx((lost + held) * 6.4, rel=0.05))] * bool(lost + held)
    for form in "html", "pprof", "folded", "columns":
        perf_leak("analyze", *options, "--format", form, "-o", "report")
    perf_leak("analyze", *options, "--fail-on", "unreachable", status=3 if lost else 0)
    perf_leak("analyze", *options, "--fail-on", "leak", status=3 if lost + held else 0)


def test_a_drip_that_the_trace_saw_only_once_is_a_suspect():
    history = History()
    block = history.keep(1, 1000, [5])
    history.write(scans.scan(700, END, [Blocks(1000, "table", block, older=3001)]),
                  scans.scan(700, START, [Blocks(1000, "table", older=3000)], moment=scans.BEFORE))
    assert cause(analyze("perf.data")) == ("undecided", "held", "table")


def test_a_drip_has_its_pace_though_the_scans_closely_enclose_its_blocks():
    history = History()
    blocks = history.keep(1, 1000, [0.2, 3.4, 6.6, 9.8])
    history.write(scans.scan(700, END, [Blocks(1000, "table", blocks, older=3000)]),
                  scans.scan(700, START, [Blocks(1000, "table", older=3000)], moment=scans.BEFORE))
    report = analyze("perf.data")
    assert cause(report) == ("leak", "held", "table")
    assert report["conclusion"]["bytes_per_second"] == pytest.approx(1000 / 3.2, rel=0.05)


@pytest.mark.parametrize("older, is_leak", [(10, False), (1000, True)])
def test_a_slow_gain_of_few_such_blocks_may_be_a_pool_whatever_else_its_holder_has(older, is_leak):
    history = History()
    blocks = history.keep(1, 40, steadily(30))
    other = Blocks(100000, "pools", older=1)
    history.write(
        scans.scan(700, END, [Blocks(40, "pools", blocks, older=older), other]),
        scans.scan(700, START, [Blocks(40, "pools", older=older), other], moment=scans.BEFORE))
    assert (cause(analyze("perf.data"))[0] == "leak") == is_leak
