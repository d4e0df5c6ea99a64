"""What is made of a sampled trace. The true figures come from the made-up program's own books."""
import gzip
import json
import statistics
from pathlib import Path

import pytest

from support.command import DATA, analyze, perf_leak
from support.sampled import KIB, MIB, SampledRun
from support.script import Script

LOSE = ("lose", "serve", "main")


def findings_named(report, name):
    return [finding for finding in report["findings"] if finding["name"] == name]


def leaking(seed=1, samples=50):
    run = SampledRun(seed)
    run.churn()
    return run, run.stream(LOSE, [200], samples * run.interval // 200)


@pytest.mark.parametrize("sizes, samples", [([200], 6), ([200], 60), ([24, 4000, 90000], 30),
                                            ([600_000], 30), ([1_500_000], 60)], ids=str)
def test_intervals_cover_the_truth_and_estimates_have_no_bias(sizes, samples):
    """Each of 600 sites has luck of its own. Coverage of 95% gives 92 to 98 within three sigmas;
    where only one block or two can be missed, no interval of whole blocks is that tight."""
    run, sites = SampledRun(seed=samples), 600
    for site in range(sites):
        truth = run.stream((f"lose{site}", "main"), sizes,
                           int(samples * run.interval / statistics.mean(sizes)))
    rows = analyze(stdin=run.text())["leaks_by_backtrace"]
    covered = sum(row["bytes_low"] <= truth <= row["bytes_high"] for row in rows)
    assert 0.92 <= covered / sites <= (1 if min(sizes) > 2 * run.interval else 0.98)
    error = 4 / (samples * sites) ** 0.5
    assert sum(row["bytes"] for row in rows) / sites == pytest.approx(truth, rel=error)


def test_counts_of_large_blocks_are_not_rounded_away():
    """Each stands for 1.58 blocks."""
    run = SampledRun(seed=3)
    run.stream(LOSE, [run.interval], 4000)
    assert analyze(stdin=run.text())["totals"]["unfreed_blocks"] == pytest.approx(4000, rel=0.05)


def test_a_steady_leak_is_never_called_level():
    verdicts = []
    for seed in range(40):
        run, truth = leaking(seed, samples=8 + seed // 2)
        verdicts += [finding["verdict"] for finding in
                     findings_named(analyze(stdin=run.text(memory_growth=truth)), "lose")]
    assert set(verdicts) == {"leak", "undecided"} and verdicts[-12:] == ["leak"] * 12


def test_the_report_says_that_it_estimates():
    run, truth = leaking()
    text = run.text(memory_growth=truth)
    report = analyze(stdin=text)
    first = report["findings"][0]
    assert report["trace"]["sample_bytes"] == 512 * KIB and report["trace"]["sizes"] is None
    assert (first["name"], first["verdict"]) == ("lose", "leak")
    assert first["samples"] == sum(stack == LOSE for _, _, stack, _ in run.samples)
    assert first["bytes_low"] < truth < first["bytes_high"]
    assert first["blocks"] == pytest.approx(first["bytes"] / 200, rel=0.001)
    assert first["bytes_per_second"] == pytest.approx(truth / 60, rel=0.4)

    summary = perf_leak("analyze", stdin=text).stdout
    for words in "SAMPLED", "leaks about", "are estimates", "(95%: ", "Unfreed: about":
        assert words in summary
    assert "are estimates" in perf_leak("analyze", "--format", "html", stdin=text).stdout
    for way in ["--format=columns"], ["--format=folded"], ["--by=size"]:
        assert "are estimates" in perf_leak("analyze", *way, stdin=text).stderr
    assert b"are estimates" in gzip.decompress(
        perf_leak("analyze", "--format=pprof", stdin=text.encode()).stdout)
    assert "one allocation in" in perf_leak("follow", "--size=200", stdin=text).stderr


def test_a_whole_trace_has_no_intervals():
    script = Script()
    script.free(script.malloc(1))
    script.malloc(8)
    report = analyze(stdin=str(script))
    assert report["trace"]["sample_bytes"] is None
    for row in report["findings"][0], report["leaks_by_backtrace"][0]:
        assert (row["bytes"], row["bytes_low"], row["bytes_high"]) == (8, None, None)


@pytest.mark.parametrize("frees", [False, True])
def test_few_samples_are_undecided_with_the_remedy(frees):
    run = SampledRun(seed=1)
    run.churn()
    stack = run.samples[0][2] if frees else LOSE
    run.samples += [(time, 200, stack, None) for time in (5, 18, 31, 44, 57)]
    first = analyze(stdin=run.text())["findings"][0]
    assert (first["name"], first["verdict"]) == (stack[0], "undecided")
    assert first["reason"] == "few-samples" and "--sample 64K" in first["evidence"]


def test_blocks_too_large_to_be_missed_need_no_more_samples():
    run = SampledRun(seed=1)
    run.churn()
    run.samples += [(time, 8 * MIB, LOSE, None) for time in (5, 18, 31, 44, 57)]
    first = analyze(stdin=run.text())["findings"][0]
    assert (first["verdict"], first["blocks"]) == ("leak", 5)


def test_a_cache_that_has_filled_is_bounded():
    run = SampledRun(seed=1)
    run.churn()
    run.stream(("fill", "main"), [200], 100 * run.interval // 200, until=20)
    [finding] = findings_named(analyze(stdin=run.text()), "fill")
    assert finding["verdict"] == "bounded"


def test_what_outgrows_memory_may_be_replacing_older_blocks():
    run, truth = leaking()
    report = analyze(stdin=run.text(memory_growth=100 * KIB))
    assert report["findings"][0]["reason"] == "memory-is-level" and report["growth"]["leaks"] == 0

    script = run.script(memory_growth=100 * KIB)
    script.time = 0
    script.event("perfleak__extent__process", f"size={100 * MIB}")
    script.lines.insert(2, script.lines.pop(-2))
    script.time = 60
    script.event("perfleak__extent__process", f"size={100 * MIB + truth}")
    assert analyze(stdin=str(script))["findings"][0]["verdict"] == "leak", "it is never touched"


def test_the_sites_of_one_operation_are_judged_together():
    run = SampledRun(seed=2)
    run.churn()
    for offset, part in enumerate(("new_user", "copy_name", "new_buffer", "add_to_index")):
        run.samples += [(2 + 15 * turn + 3.7 * offset, 100,
                         (part, "add_user", "serve", "main"), None)
                        for turn in range(4)]
    run.samples.append((20, 100, ("open_log", "serve", "main"), None))
    first, *others = analyze(stdin=run.text())["findings"]
    assert (first["name"], first["verdict"], first["samples"]) == ("add_user", "leak", 16)
    assert all(other["verdict"] != "leak" for other in others)


def test_leaks_that_meet_only_in_the_loop_stay_apart():
    run = SampledRun(seed=2)
    for name in "one", "other":
        run.stream((name, "main"), [200], 40 * run.interval // 200)
    findings = analyze(stdin=run.text())["findings"]
    assert {finding["name"] for finding in findings} == {"one", "other"}


def test_a_resize_to_a_block_that_is_not_sampled_ends_the_old_one():
    script = Script()
    script.event("perfleak__sample__smallest", "size=100")
    script.event("perfleak__sample__largest", "size=100")
    script.free(script.malloc(100))
    script.event("realloc", f"oldmem={script.malloc(100):#x} bytes=0x1000")
    script.event("realloc_ret", "arg1=0x7000 unsampled=0x1", ("main",), is_return=True)
    report = analyze(stdin=str(script))
    assert report["trace"]["sizes"] == {"smallest": 100, "largest": 100}
    assert (report["totals"]["frees"], report["totals"]["unfreed_blocks"]) == (2, 0)


def test_a_whole_trace_joined_to_a_sampled_one_is_refused():
    script = Script()
    script.free(script.malloc(1))
    script.event("perfleak__sample__interval", "size=4096")
    assert "joined" in perf_leak("analyze", stdin=str(script), status=1).stderr


def test_no_sample_at_all_has_its_remedy():
    said = perf_leak("analyze", stdin=SampledRun(seed=1).text(memory_growth=0), status=1).stderr
    assert "give --sample fewer bytes" in said


@pytest.mark.parametrize("samples, outcome", [(34, "same"), (200, "faster")])
def test_diff_takes_chance_for_no_change(samples, outcome):
    Path("before").write_text(json.dumps(analyze(stdin=leaking(1, 22)[0].text())))
    Path("after").write_text(leaking(2, samples)[0].text())
    done = perf_leak("diff", "before", "after", "--format=json")
    [row] = json.loads(done.stdout)["findings"]
    assert row["after"]["bytes_per_second"] > 1.2 * row["before"]["bytes_per_second"]
    assert row["change"] == outcome and done.stderr.count("is sampled") == 2


def test_a_kept_recording_opens():
    report = analyze(DATA / "recordings/record-sample-v1.data")
    assert report["trace"]["sample_bytes"] == 64 * KIB and report["findings"][0]["samples"] > 0
