"""--from, --to and --to peak."""
import pytest
from pytest import approx

from support.command import analyze, perf_leak, unfreed_by_size
from support.script import Script
from support.shapes import CYCLES, run_cycles, save, server, verdicts


def staggered():
    """Block N is born at N seconds and has N + 1 bytes; the odd ones live for 2.5 seconds."""
    script, addresses = Script(), {}
    for time in range(20):
        script.time = time / 2
        if time % 2 == 0:
            addresses[time // 2] = script.malloc(time // 2 + 1)
        elif time >= 5 and (time - 5) // 2 % 2 == 1:
            script.free(addresses[(time - 5) // 2])
    return script


@pytest.mark.parametrize("window, sizes", [
    ([], {1, 3, 5, 7, 9, 10}),
    (["--from", "4"], {5, 7, 9, 10}),
    (["--to", "4"], {1, 3, 4, 5}),
    (["--from", "2500ms", "--to", "6.2s"], {5, 6, 7}),
    (["--to", "1h"], {1, 3, 5, 7, 9, 10}),
    (["--to", "peak"], {1, 3, 5, 7, 8, 9, 10}),
    (["--from", "8", "--to", "peak"], {9, 10}),
])
def test_blocks_allocated_in_a_window_and_held_at_its_end(window, sizes):
    report = analyze(*window, stdin=str(staggered()))
    assert unfreed_by_size(report) == dict.fromkeys(sizes, 1)
    assert report["totals"]["unknown_frees"] == 0
    assert report["trace"]["duration"] == approx(9.5)


def hoarder():
    held = []
    script = run_cycles(lambda script, _: held.append(script.malloc(1000, ["hoard", "main"])))
    for address in held:
        script.time += 1e-5
        script.free(address)
    return script


def test_a_hoard_freed_on_the_way_out_is_pointed_to():
    text = perf_leak("analyze", save(hoarder())).stdout
    assert "released 195.3 KiB on its way out; --to peak" in text
    assert "way out" not in perf_leak("analyze", save(server())).stdout


def test_the_peak_shows_the_hoard_as_a_leak():
    report = analyze("--to", "peak", stdin=str(hoarder()))
    assert verdicts(report) == {"hoard": "leak"}
    assert report["totals"]["unfreed_bytes"] == report["totals"]["peak_bytes"] == 1000 * CYCLES
    assert report["window"]["to"] == approx(1.99)
    assert report["leaks_by_backtrace"][0]["frees"] == 0


def test_a_collector_is_not_taken_for_a_way_out():
    batch = []

    def work(script, i):
        batch.append(script.malloc(1000, ["gather", "main"]))
        while i % 20 == 19 and batch:
            script.free(batch.pop())

    assert analyze(save(run_cycles(work)))["notes"] == []


def test_a_window_beyond_the_trace_is_an_error():
    done = perf_leak("analyze", save(staggered()), "--from", "1m", status=1)
    assert "lasts 9.5 s" in done.stderr


@pytest.mark.parametrize("window", [(), ("--to", "1s"), ("--to", "peak"), ("--from", "1s")])
def test_no_window_hides_what_the_recorder_missed(window):
    script = Script()
    for script.time in 0, 0.5, 1.5:
        script.free(script.malloc(32))
    script.time = 2
    script.event("perfleak__gap__recording", "reason=0")
    done = perf_leak("analyze", save(script), *window, "--fail-on", "loss", status=3)
    assert "had no probes" in done.stderr and "INCOMPLETE" in done.stdout
    assert "not all of it was seen" in done.stdout.splitlines()[0]
