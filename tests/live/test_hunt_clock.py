"""When a hunt ends, and what it makes of hours, by a clock that the test drives."""
import json
import subprocess
import time

import pytest
from pytest import approx

from support.clock import Clock
from support.command import PERF_LEAK
from support.recording import begin, count_events, count_sleeps, ready, wait_until

pytestmark = pytest.mark.usefixtures("uprobes")

STEP_SIZE = 10008
HOUR = 3600


class SteppedHunt:
    def __init__(self, build, start, kind, *options):
        self.clock, self.target = Clock(), ready(start(build("stepped.c"), kind))
        self.hunter = start(PERF_LEAK, "hunt", "--pid", self.target.pid, "--format=json",
                            "--max-pause=1m", *options, env=self.clock.environment,
                            stderr=subprocess.PIPE)
        assert "hunting in process" in self.hunter.stderr.readline()

    def step(self, count, seconds, each=1):
        for _ in range(count):
            for _ in range(each):
                begin(self.target)
            for _ in range(each):
                self.target.stdout.readline()
            self.clock.skip(seconds)

    def report(self):
        """Unless the clock has ended it, it would go on for longer than this waits."""
        report = json.loads(self.hunter.communicate(timeout=25)[0])
        assert self.hunter.returncode == 0
        return report


@pytest.fixture
def hunt(build, start):
    return lambda *arguments: SteppedHunt(build, start, *arguments)


def test_a_drip_over_three_days(hunt):
    days = hunt("held", "--duration", "72h")
    days.step(4 * 72, HOUR / 4)
    report = days.report()
    [leak] = report["findings"]
    assert (leak["verdict"], leak["name"], leak["holder"]) == ("leak", "remember", "history")
    assert leak["blocks"] == 4 * 72
    rate = approx(STEP_SIZE / (HOUR / 4), rel=0.02)
    assert leak["bytes_per_second"] == rate
    assert report["scan"]["growth"]["in_use_bytes_per_second"] == rate


def test_a_ring_that_turns_over_in_a_week_is_no_leak_after_a_day(hunt):
    day = hunt("ring", "--duration", "24h")
    day.step(72, HOUR / 3)
    report = day.report()
    assert report["conclusion"]["state"] == "steady"
    assert [finding["verdict"] for finding in report["findings"]] == ["bounded"]


def test_a_new_leak_is_found_lost_without_older_blocks_to_go_by(hunt):
    short = hunt("lost", "--keep-tracing")
    short.step(20, 0.05, each=60)
    while count_events(short.hunter) > 0:
        short.step(1, 0)
        time.sleep(0.001)  # the pace of the leak
    report = short.report()
    assert report["window"]["to"] < 20 and report["findings"][0]["unreachable_blocks"] > 1000


def test_held_growth_takes_thirty_seconds(hunt):
    usual = hunt("held")
    usual.step(200, 0.1)
    ticks = count_sleeps(usual.hunter) + 20  # of the recorder, in which the hunt looks again
    wait_until(lambda: count_sleeps(usual.hunter) > ticks or usual.hunter.poll() is not None)
    assert count_events(usual.hunter) > 0
    usual.step(101, 0.1)
    report = usual.report()
    assert 30 <= report["window"]["to"] < 60 and report["findings"][0]["verdict"] == "leak"
